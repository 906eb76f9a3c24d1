//! Setting a message's own words apart from its signature and the mail that it quotes. Nothing is dropped.

const SEPARATORS: [&str; 9] = [
    "original message",
    "forwarded message",
    "原始邮件",
    "原邮件",
    "回复的原邮件",
    "转发的邮件",
    "ursprüngliche nachricht",
    "message d'origine",
    "mensaje original",
];
const WROTE: [&str; 7] = ["wrote", "写道", "寫道", "a écrit", "escribió", "書きました", "schreef"];
const FROM: [&str; 6] = ["from", "发件人", "寄件者", "差出人", "von", "de"];
const SENT: [&str; 10] = [
    "sent",
    "date",
    "发送时间",
    "日期",
    "时间",
    "寄件日期",
    "送信日時",
    "gesendet",
    "envoyé",
    "enviado",
];
const SUBJECT: [&str; 7] = ["subject", "主题", "主旨", "件名", "betreff", "objet", "asunto"];
const DEVICES: [&str; 5] =
    ["sent from my ", "get outlook for ", "发自我的", "从我的", "von meinem "];
const SIGN_OFFS: [&str; 14] = [
    "best regards",
    "kind regards",
    "warm regards",
    "regards",
    "best",
    "best wishes",
    "sincerely",
    "yours sincerely",
    "cheers",
    "mit freundlichen grüßen",
    "cordialement",
    "此致",
    "祝好",
    "顺祝商祺",
];

#[derive(Debug, PartialEq)]
pub struct Pieces {
    pub text: String,
    pub signature: String,
    pub quoted: String,
}

pub fn split(body: &str) -> Pieces {
    let lines: Vec<&str> = body.lines().collect();
    let is_blank = |lines: &[&str]| lines.iter().all(|line| line.trim().is_empty());
    // A bare forward has no words of its own, and is then all text.
    let (start, end) = quote(&lines)
        .filter(|(start, _)| !is_blank(&lines[..*start]))
        .unwrap_or((lines.len(), lines.len()));
    let own = [&lines[..start], &lines[end..]].concat();
    let signed = signature(&own).filter(|at| !is_blank(&own[..*at])).unwrap_or(own.len());
    let join = |lines: &[&str]| lines.join("\n").trim_matches('\n').trim_end().to_owned();
    let signature = &own[signed..];
    let signature = if signature.first().is_some_and(|line| is_delimiter(line)) {
        &signature[1..]
    } else {
        signature
    };
    Pieces {
        text: join(&own[..signed]),
        signature: join(signature),
        quoted: join(&lines[start..end]),
    }
}

fn is_delimiter(line: &str) -> bool {
    line.trim_end() == "--"
}

fn is_field(line: &str, names: &[&str]) -> bool {
    line.split_once([':', '：']).is_some_and(|(name, _)| {
        name.len() < 20
            && names.contains(&name.trim_matches([' ', '*', '|']).to_lowercase().as_str())
    })
}

/// The lines of the mail that is quoted below. Quotes between a person's answers stay in the text.
fn quote(lines: &[&str]) -> Option<(usize, usize)> {
    let introduces = |at: &usize| {
        let line = lines[*at].trim();
        let ruled = line.starts_with("--")
            && SEPARATORS
                .contains(&line.trim_matches(['-', ' ', '\u{a0}']).to_lowercase().as_str());
        // A journey has a From and a Date too.
        let is_mail = || {
            lines[*at..].iter().take(6).any(|next| next.contains('@') || is_field(next, &SUBJECT))
        };
        ruled
            || (is_field(line, &FROM)
                && is_mail()
                && lines[at + 1..].iter().take(3).any(|next| is_field(next, &SENT)))
    };
    let unmarked = (0..lines.len()).find(introduces).map(|at| {
        let rule = lines[..at].iter().rposition(|line| !line.trim().is_empty());
        rule.filter(|rule| {
            lines[*rule].len() >= 8 && lines[*rule].chars().all(|c| "_- ".contains(c))
        })
        .unwrap_or(at)
    });

    // Only a signature may follow a marked quote.
    let own = &lines[..unmarked.unwrap_or(lines.len())];
    let after = own.iter().rposition(|line| line.starts_with('>')).map(|last| last + 1);
    let after = after.filter(|after| {
        own[*after..]
            .iter()
            .find(|line| !line.trim().is_empty())
            .is_none_or(|line| is_delimiter(line))
    });
    let Some(after) = after else { return Some((unmarked?, lines.len())) };
    let mut start = own[..after]
        .iter()
        .rposition(|line| !line.starts_with('>') && !line.trim().is_empty())
        .map_or(0, |last| last + 1);
    if let Some(last) = start.checked_sub(1).filter(|last| is_attribution(own[*last])) {
        // A long one is wrapped.
        start = last
            - usize::from(
                last > 0 && !own[last].starts_with("On ") && own[last - 1].starts_with("On "),
            );
    }
    Some((start, if unmarked.is_some() { lines.len() } else { after }))
}

fn is_attribution(line: &str) -> bool {
    let start = line.trim_end().strip_suffix([':', '：']).map(str::trim_end);
    start.is_some_and(|start| {
        WROTE.iter().any(|word| start.ends_with(word))
            || start.contains(" schrieb")
            || start.ends_with('>')
    })
}

/// The line at which it starts.
fn signature(lines: &[&str]) -> Option<usize> {
    let short_from = |at: usize, most: usize| {
        lines[at..].iter().filter(|line| !line.trim().is_empty()).count() <= most
    };
    let delimited =
        lines.iter().rposition(|line| is_delimiter(line)).filter(|at| short_from(*at, 20));
    let usual = (lines.len().saturating_sub(16)..lines.len()).find(|at| {
        let line = lines[*at].trim().to_lowercase();
        // What follows a greeting may be a postscript or a question, which belongs to the text.
        let is_contact = |line: &&str| {
            line.chars().count() <= 60
                && !(line.trim_end().ends_with(['.', '!', '。'])
                    && (line.split(' ').count() >= 4 || !line.is_ascii()))
                && !line.contains(['?', '？'])
                && !["PS", "P.S"].iter().any(|mark| line.to_uppercase().starts_with(mark))
        };
        (SIGN_OFFS.contains(&line.trim_end_matches([',', '，', '!', '！', '.']))
            && short_from(*at, 8)
            && lines[at + 1..].iter().all(is_contact))
            || (DEVICES.iter().any(|start| line.starts_with(start))
                && line.chars().count() <= 30
                && short_from(*at, 1))
    });
    delimited.or(usual)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(body: &str) -> [String; 3] {
        let Pieces { text, signature, quoted } = split(body);
        [text, signature, quoted]
    }

    #[test]
    fn each_mail_program_s_quote_is_set_apart() {
        for quote in [
            "On Mon, 5 Jan 2026, Ann <a@b.test> wrote:\n> Old\n>\n> > Older",
            "On Mon, 5 Jan 2026 at 10:00, Ann Example\n<a@b.test> wrote:\n\n> Old",
            "在 2026年1月5日，张三 写道：\n> 旧",
            "-----Original Message-----\nFrom: Ann\nOld\n> Older\nmore",
            "________________________________\nFrom: Ann\nSent: Monday\nTo: Bob\nSubject: \
             Hi\n\nOld",
            "------------------ 原始邮件 ------------------\n发件人: 张三\n\n旧",
        ] {
            assert_eq!(pieces(&format!("Yes.\n\n-- \nBob\n\n{quote}")), ["Yes.", "Bob", quote]);
        }
        assert_eq!(pieces("Yes.\n> Old\n-- \nBob"), ["Yes.", "Bob", "> Old"]);
    }

    #[test]
    fn a_person_s_own_words_stay_in_the_text() {
        for body in [
            "> How many?\nThree.\n> When?\nMonday.",
            "---------- Forwarded message ---------\nFrom: Ann\nDate: Monday\n\nThe invoice.",
            "Hello.\nBest regards,\nBob\nPS: the account has changed",
            "Please book:\nFrom: Berlin\nTo: Paris\nDate: 5 May",
            "Hello.\nRegards,\nAnn\n\nCancel order 55 too.",
        ] {
            assert_eq!(pieces(body), [body, "", ""]);
        }
        assert_eq!(
            pieces("Paid.\n\nBest regards,\nBob\nACME"),
            ["Paid.", "Best regards,\nBob\nACME", ""]
        );
    }
}
