//! Finding the earlier mail that a reply has below its own words.
//!
//! Most programs mark each quoted line with `>`. Outlook and others write a few header lines, and
//! then the earlier text with no marks. People type their answers into both kinds, so a quote is set
//! apart only if it is the earlier message letter for letter.

use std::ops::Range;

use super::{Original, Sender, is_blank, is_in};

const SEPARATORS: &str = "original message|original|原始邮件|原邮件|回复的原邮件|ursprüngliche \
                          nachricht|message d'origine|mensaje original";
const FROM: &str = "from|发件人|寄件者|差出人|von|de";
const SUBJECT: &str = "subject|主题|主旨|件名|betreff|objet|asunto";
const OTHER_FIELDS: &str = "sent|date|to|cc|importance|发送时间|发送日期|日期|时间|收件人|抄送|寄件日期|\
                            收件者|送信日時|宛先|gesendet|an|envoyé|à|enviado|para";

/// The words, other than names and numbers, of a line such as "On 5 January at 10:00, Ann wrote:".
const ATTRIBUTION: &str =
    "on|at|am|pm|wrote|um|schrieb|le|à|a|écrit|el|las|de|escribió|op|om|schreef";
const WROTE: [&str; 5] = [" wrote", " schrieb", " écrit", " escribió", " schreef"];

const FORWARDS: &str =
    "forwarded message|转发的邮件|转发邮件|轉寄郵件|weitergeleitete|message transféré";

/// How a forward's subject starts.
const FORWARD_PREFIXES: &str = "fw|fwd|wg|tr|rv|转发|轉寄";

/// How many places that look like the start of a quote are compared with the original.
const MAX_TRIES: usize = 5;

/// The lines of the quote. Those after it, if any, are a signature.
pub(super) fn find(lines: &[&str], sender: &Sender, original: &Original) -> Option<Range<usize>> {
    let earlier = letters(original.text.lines());
    let subjects = letters([original.reply_subject, &original.subject].into_iter());
    let quote = unmarked(lines, &earlier, &subjects).or_else(|| marked(lines, sender, &earlier))?;

    // What is forwarded is the point of the message, even if it is the mailbox's own mail.
    let own = lines[..quote.start].join(" ").to_lowercase();
    let is_forward = is_field(original.reply_subject, FORWARD_PREFIXES)
        || FORWARDS.split('|').any(|heading| own.contains(heading));

    (!is_forward).then_some(quote)
}

/// Whether a text seems to have a quote, so that it is worth fetching the original.
pub fn may_quote(body: &str) -> bool {
    let lines: Vec<_> = body.lines().collect();
    (0..lines.len())
        .any(|at| lines[at].starts_with('>') || after_introduction(&lines, at).is_some())
}

fn unmarked(lines: &[&str], original: &str, subjects: &str) -> Option<Range<usize>> {
    let tries = (0..lines.len()).filter_map(|at| Some((at, after_introduction(lines, at)?)));
    let (start, body) = tries.take(MAX_TRIES).find(|(_, body)| {
        let quoted = letters(lines[*body..].iter().copied());
        !quoted.is_empty() && original.starts_with(&quoted)
    })?;
    // People type into the quoted subject too.
    for line in lines[start..body].iter().filter(|line| is_field(line, SUBJECT)) {
        let subject = letters(line.splitn(2, [':', '：', '|']).skip(1));
        let subject = subject.trim_matches(['*', '|']);
        if !subjects.contains(subject) && !original.contains(subject) {
            return None;
        }
    }
    let before = lines[..start].iter().rposition(|line| !is_blank(line));
    let is_rule =
        |at: &usize| lines[*at].len() >= 8 && lines[*at].chars().all(|c| "_- ".contains(c));
    Some(before.filter(is_rule).unwrap_or(start)..lines.len())
}

fn marked(lines: &[&str], sender: &Sender, original: &str) -> Option<Range<usize>> {
    let end = lines.iter().rposition(|line| line.starts_with('>'))? + 1;
    let after = &lines[end..];
    if !after[..sender.signature_start(after).unwrap_or(after.len())].iter().all(is_blank) {
        return None;
    }
    let last_own =
        lines[..end].iter().rposition(|line| !line.starts_with('>') && !is_blank(line))?;
    // A long attribution is wrapped.
    let mut starts = (last_own.saturating_sub(1)..=last_own).rev();
    let attribution = starts.find(|at| is_attribution(&lines[*at..=last_own].join(" ")));
    // With no attribution the lines may be the sender's own, indented, unless they have signed already.
    let signed = || sender.signature_start(&lines[..=last_own]).map(|_| last_own + 1);
    let start = attribution.or_else(signed)?;
    let is_untouched = original.contains(&letters(lines[last_own + 1..end].iter().copied()));
    is_untouched.then_some(start..end)
}

fn is_field(line: &str, names: &str) -> bool {
    line.split_once([':', '：', '|']).is_some_and(|(name, _)| {
        let name = name.replace([' ', '*', '\u{a0}', '\u{3000}'], "").to_lowercase();
        is_in(names, &name)
    })
}

/// If line `at` starts the introduction to a quote with no marks, the line after that introduction.
fn after_introduction(lines: &[&str], at: usize) -> Option<usize> {
    let line = lines[at].trim();
    if is_attribution(line) {
        let next = lines[at + 1..].iter().find(|line| !is_blank(line))?;
        return (!next.starts_with('>')).then_some(at + 1);
    }
    let title = line.trim_matches(['-', ' ', '\u{a0}']).to_lowercase();
    let is_separator = line.starts_with("--") && is_in(SEPARATORS, &title);
    if !is_separator && !is_field(line, FROM) {
        return None;
    }
    let mut end = is_separator.then_some(at + 1);
    for (next, line) in lines.iter().enumerate().skip(at + 1).take(16) {
        if [FROM, SUBJECT, OTHER_FIELDS].iter().any(|names| is_field(line, names)) {
            end = Some(next + 1);
        } else if !is_blank(line) && !is_list_of_people(line) {
            // Only a wrapped list of recipients may stand between the fields.
            break;
        }
    }
    end
}

fn is_list_of_people(line: &str) -> bool {
    let line = line.trim();
    let is_name_or_address =
        |word: &str| word.contains('@') || !word.starts_with(char::is_lowercase);
    line.contains('@') && line.is_ascii() && line.split(' ').all(is_name_or_address)
}

/// Whether a mail program wrote the line, to say who wrote the quote and when.
fn is_attribution(line: &str) -> bool {
    let Some(line) = line.trim().strip_suffix([':', '：']).map(str::trim_end) else {
        return false;
    };
    if let Some(line) = line.strip_suffix("写道").or(line.strip_suffix("寫道")) {
        let has_date = line.contains("20") && line.contains(['年', '-', '/']);
        let of_dates = |c: &char| "在于於年月日周週星期一二三四五六上下午".contains(*c);
        let others = line.chars().filter(|c| *c >= '\u{2e80}' && c.is_alphabetic() && !of_dates(c));
        // What is left is a name.
        return has_date && (line.starts_with('在') || line.contains('@')) && others.count() <= 4;
    }
    let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
    let is_plain = |word: &str| {
        !word.starts_with(char::is_lowercase) || word.contains('@') || is_in(ATTRIBUTION, word)
    };
    words.next().is_some_and(|first| ["On", "Am", "Le", "El", "Op"].contains(&first))
        && WROTE.iter().any(|verb| line.contains(verb))
        && words.all(is_plain)
}

/// Some lines without their spaces and quote marks, which stays the same however a quote is wrapped.
/// The links and pictures that programs write into a text, each in its own way, are left out.
fn letters<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let is_added = |piece: &&str| {
        let starts = ["<http", "<mailto:", "<tel:", "[cid:", "[picture]"];
        starts.iter().any(|start| piece.starts_with(start))
    };
    let mut letters = String::new();
    for word in lines.flat_map(|line| line.trim_start_matches(['>', ' ']).split_whitespace()) {
        // Outlook puts a link's address right after its text.
        let (text, link) = word.split_at(word.find(['<', '[']).unwrap_or(word.len()));
        let after_link = link.split_once(['>', ']']).map(|(_, after)| after);
        let rest = after_link.filter(|_| is_added(&link)).unwrap_or(link);
        letters.extend([text, rest]);
    }
    letters
}
