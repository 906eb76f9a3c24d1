//! Setting a message's own words apart from its signature and the mail that it quotes.
//!
//! Something is set apart only when it can be shown to hold nothing new. When in doubt, words are
//! the sender's own, and stay in the text.

mod quote;
mod signature;
#[cfg(test)]
mod tests;

pub use quote::may_quote;
pub use signature::Sender;

#[derive(Debug, PartialEq)]
pub struct Pieces {
    pub text: String,
    pub signature: String,
    pub quoted: String,
}

/// The message that a reply answers. Without it, nothing shows that a quote is unchanged.
pub struct Original<'a> {
    pub text: String,
    pub subject: String,
    /// The reply's own subject, which has what mail gateways added on the way.
    pub reply_subject: &'a str,
}

fn is_blank(line: &&str) -> bool {
    line.trim().is_empty()
}

/// `list` has a `|` between its entries.
fn is_in(list: &str, word: &str) -> bool {
    list.split('|').any(|known| known == word)
}

fn join(lines: &[&str]) -> String {
    lines.join("\n").trim_matches('\n').trim_end().to_owned()
}

pub fn split(body: &str, sender: &Sender, original: Option<&Original>) -> Pieces {
    let lines: Vec<&str> = body.lines().collect();
    // A message with no words before its quote is all text.
    let quote = original
        .and_then(|original| quote::find(&lines, sender, original))
        .filter(|quote| !lines[..quote.start].iter().all(is_blank))
        .unwrap_or(lines.len()..lines.len());
    let own = [&lines[..quote.start], &lines[quote.end..]].concat();
    let signed = sender.signature_start(&own).filter(|at| !own[..*at].iter().all(is_blank));
    let (text, mut signature) = own.split_at(signed.unwrap_or(own.len()));
    if signature.first().is_some_and(|line| signature::is_delimiter(line)) {
        signature = &signature[1..];
    }
    Pieces { text: join(text), signature: join(signature), quoted: join(&lines[quote]) }
}
