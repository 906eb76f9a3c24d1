//! Whether a draft has the mailbox's signature already, so that it doesn't get a second.

fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// An agent's text is signed if it ends with the signature. A person who edits a draft starts from
/// a signed text, and may have changed the signature or written below it.
pub(super) fn is_signed(text: &str, signature: &str, is_edit: bool) -> bool {
    let text = lines(text);
    let signature = lines(signature);
    let has_its_start = || text.iter().any(|line| *line == "--" || signature.first() == Some(line));
    text.ends_with(&signature) || (is_edit && has_its_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_or_moved_signature_counts_only_in_an_edit() {
        for (text, by_agent, by_person) in [
            ("Paid.", false, false),
            ("Paid.\r\n\r\nThe desk \r\nCorp\r\n", true, true),
            ("Paid.\n-- \nThe desk\nCorp\n\nPS: call us", false, true),
            ("Paid.\n--\nPat at the desk", false, true),
        ] {
            let signed = [false, true].map(|is_edit| is_signed(text, "The desk\nCorp", is_edit));
            assert_eq!(signed, [by_agent, by_person], "{text}");
        }
    }
}
