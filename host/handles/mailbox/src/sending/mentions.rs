//! The warning for a draft that speaks of an attachment and has none.

use super::{compose::Letter, warnings::Warning};

const MENTIONS: &str = "attached|attachment|attaching|i attach|we attach|enclosed|enclosing|i enclose|\
                        we enclose|pfa |附件|附上|\
                        随附|添付|anbei|im anhang|angehängt|ci-joint|pièce jointe|adjunt";

/// These speak of the other person's attachment, or of there being none.
const OTHER_PEOPLE_S: &str = "your attachment|your attached|you attached|you have attached|you've \
                              attached|you enclosed|thanks for the attach|thank you for the \
                              attach|no attachment|without an attachment|not \
                              attached|n't attached|您的附件|你的附件|没有附件|未收到附件";

fn mentions_an_attachment(text: &str) -> bool {
    let own_lines = text.lines().filter(|line| !line.starts_with('>'));
    let words: Vec<_> = own_lines.flat_map(str::split_whitespace).collect();
    let mut text = words.join(" ").to_lowercase();
    for phrase in OTHER_PEOPLE_S.split('|') {
        text = text.replace(phrase, "");
    }
    MENTIONS.split('|').any(|word| text.contains(word))
}

pub(super) fn missing_attachment(letter: &Letter<'_>) -> Option<Warning> {
    let is_missing = letter.attachments.is_empty() && mentions_an_attachment(letter.text);
    is_missing
        .then(|| Warning::new("missing_attachment", "It speaks of an attachment, but has none."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_draft_s_own_attachment_counts() {
        for text in [
            "Please find the invoice ATTACHED.",
            "发票见附件。",
            "I enclose the invoice.",
            "PFA the invoice",
            "Thanks for your attachment. Ours is enclosed.",
        ] {
            assert!(mentions_an_attachment(text), "{text}");
        }
        for text in [
            "Thanks for the file you\nattached.",
            "Please attach a photo.",
            "Thanks for the attached file.",
            "Yes.\n> See attached",
            "已收到您的附件。",
        ] {
            assert!(!mentions_an_attachment(text), "{text}");
        }
    }
}
