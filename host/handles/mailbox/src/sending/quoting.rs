//! The warnings that come from a draft's own words.

use std::collections::{BTreeMap, BTreeSet};

use haft_types::text::prefix;

use super::{claim::Claim, compose::Letter, warnings::Warning};
use crate::{
    account::Account,
    address::Address,
    header::Header,
    imap::{Ability, TextKey},
    session::Session,
};

/// Each costs a search in each of the thread's folders.
const MAX_SNIPPETS: usize = 60;

/// Short enough that a sentence's start or its end lies within one line of the original, however that was wrapped.
const SNIPPET_CHARS: usize = 22;

pub(super) fn has_reply_prefix(subject: &str) -> bool {
    const PREFIXES: [&str; 12] =
        ["re", "aw", "sv", "antw", "res", "odp", "回复", "回覆", "答复", "返信", "답장", "ответ"];
    let untagged = subject
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .map_or(subject, |(_, rest)| rest);
    let word = untagged.split_once([':', '：']).map(|(word, _)| {
        word.trim_end_matches(|c: char| c.is_ascii_digit() || "[]() ".contains(c))
    });
    word.is_some_and(|word| PREFIXES.contains(&word.trim().to_lowercase().as_str()))
}

fn quotes(letter: &Letter<'_>) -> bool {
    let introduces = |line: &str| {
        ["wrote:", "写道：", "写道:"].iter().any(|end| line.ends_with(end))
            || ["-Original Message-", "原始邮件"].iter().any(|mark| line.contains(mark))
    };
    let has_field = |names: &[&str]| {
        letter
            .text
            .lines()
            .filter_map(|line| line.split_once([':', '：']))
            .any(|(name, _)| names.contains(&name.trim()))
    };
    (has_field(&["From", "发件人", "Von"])
        && has_field(&["Sent", "Subject", "发送时间", "主题", "Gesendet"]))
        || letter.text.lines().map(str::trim).any(|line| line.starts_with('>') || introduces(line))
        || letter.html.is_some_and(|html| html.to_ascii_lowercase().contains("<blockquote"))
}

/// Pieces of the draft that are too long to be in another mail by chance. In a long one they are spread out.
fn snippets<'a>(letter: &Letter<'a>) -> Vec<&'a str> {
    let between_tags = letter
        .html
        .into_iter()
        .flat_map(|html| html.split('<'))
        .filter_map(|piece| Some(piece.split_once('>')?.1));
    let lines = letter.text.lines().chain(between_tags.flat_map(str::lines)).map(str::trim);
    let mut marked = Vec::new();
    let mut unmarked = Vec::new();
    for line in lines {
        let bare = line.trim_start_matches(['>', ' ']);
        if bare.len() < line.len() && bare.len() >= 12 {
            marked.push(bare);
        }
        marked.extend(
            bare.split(['"', '“', '”', '「', '」'])
                .skip(1)
                .step_by(2)
                .filter(|inner| inner.len() >= 20),
        );
        unmarked.extend(
            bare.split(['.', '!', '?', ':', '。', '！', '？', '：'])
                .map(str::trim)
                .filter(|sentence| sentence.len() >= 30),
        );
    }
    let ends = |text: &'a str| {
        [
            prefix(text, SNIPPET_CHARS),
            &text[text.char_indices().rev().nth(SNIPPET_CHARS - 1).map_or(0, |(at, _)| at)..],
        ]
    };
    let mut seen = BTreeSet::new();
    let all: Vec<_> = marked
        .into_iter()
        .chain(unmarked)
        .flat_map(ends)
        .filter(|snippet| seen.insert(*snippet))
        .collect();
    let step = all.len().div_ceil(MAX_SNIPPETS).max(1);
    all.into_iter().step_by(step).collect()
}

pub(super) async fn warnings(
    letter: &Letter<'_>,
    claim: Option<&Claim>,
    account: &Account,
    session: &mut Session,
) -> Vec<Warning> {
    let Some(claim) = claim else {
        let looks_like_one = has_reply_prefix(letter.subject) || quotes(letter);
        let message = "It looks like a reply, but claims no thread, so nothing checks that it is \
                       up to date or goes to the right people.";
        return looks_like_one
            .then(|| Warning::new("unclaimed_reply", message))
            .into_iter()
            .collect();
    };
    let mut left_out = letter.envelope.recipients();
    left_out.retain(|address| {
        !account.is_own(address.as_str())
            && !claim.thread.iter().all(|header| header.reached(address))
    });
    if left_out.is_empty() {
        return Vec::new();
    }
    let searched = sources(&snippets(letter), claim, session).await;
    let unchecked = searched.is_none().then(|| {
        let message = format!(
            "The server's search can't be relied on, so Haft couldn't check whether it quotes mail \
             that {} never received.",
            left_out[0]
        );
        Warning::new("quotes_unchecked", message)
    });
    let sources = searched.unwrap_or_default();
    let never_had = |address: &&Address| {
        let had_none = |headers: &[&Header]| !headers.iter().any(|header| header.reached(address));
        (quotes(letter) && had_none(&claim.thread.iter().collect::<Vec<_>>()))
            || sources.iter().any(|found| !found.is_empty() && had_none(found))
    };
    let warn = |address| {
        Warning::new("quoted_text", format!("It quotes mail that {address} never received."))
    };
    left_out.into_iter().filter(never_had).map(warn).chain(unchecked).collect()
}

/// For each snippet, the thread's messages that have it. The server searches, so the host parses no body.
/// `None` if the server can't be relied on to find them.
async fn sources<'a>(
    snippets: &[&str],
    claim: &'a Claim,
    session: &mut Session,
) -> Option<Vec<Vec<&'a Header>>> {
    let mut sources = vec![Vec::new(); snippets.len()];
    // With POP3 every reply has a warning anyway.
    let Session::Imap(imap) = session else { return Some(sources) };
    for folder in imap.folders.clone() {
        let here: BTreeMap<_, _> = claim
            .thread
            .iter()
            .filter(|header| header.place.folder == folder.name)
            .map(|header| (header.place.uid, header))
            .collect();
        if here.is_empty() || snippets.is_empty() {
            continue;
        }
        imap.open(&folder).await.ok()?;
        let hardest = snippets.iter().min_by_key(|snippet| snippet.is_ascii())?;
        if imap.ability(TextKey::Anywhere, hardest).await.ok()? != Ability::Works {
            return None;
        }
        let uids: Vec<_> = here.keys().copied().collect();
        for (snippet, found) in snippets.iter().zip(&mut sources) {
            let matches = imap.containing(&uids, TextKey::Body, snippet).await.ok()?;
            found.extend(matches.iter().filter_map(|uid| here.get(uid).copied()));
        }
    }
    Some(sources)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_prefix_is_known_in_several_spellings() {
        assert!(
            ["Re: a", "RE : a", "Re[2]: a", "[EXT] AW: a", "回复：发票"]
                .into_iter()
                .all(has_reply_prefix)
        );
        assert!(!["Refund: a", "Re", "About re: a", "Fwd: a"].into_iter().any(has_reply_prefix));
    }
}
