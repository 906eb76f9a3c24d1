//! Finding web links in text, for the flow guard.
//!
//! A caller with private data may follow a link only if the host saw it in a source, and the call's
//! result had it too. Both are searched in the same way.

use std::sync::Arc;

use linkify::{LinkFinder, LinkKind};
use url::{Position, Url};

use crate::Subject;

const MAX_LINK_BYTES: usize = 4096;

/// How HTML, JSON and Markdown write the characters of a URL. Any other escape ends one.
const ESCAPES: [[&str; 2]; 9] = [
    ["&amp;", "&"],
    ["&#38;", "&"],
    ["\\u0026", "&"],
    ["\\/", "/"],
    ["\\&", "&"],
    ["\\(", "("],
    ["\\)", ")"],
    ["\\_", "_"],
    ["\\", " "],
];

/// Where the host saw a link.
pub struct Sighting {
    pub subject: Arc<Subject>,
    /// The latest time at which it can have been put there, in milliseconds since 1970.
    pub changed_at: i64,
}

/// The http and https links in some bytes, each as [`normal`] writes it.
pub fn find(bytes: &[u8]) -> Vec<String> {
    let words = ["://", r":\/\/"].into_iter().flat_map(|marker| words_with(marker, bytes));
    words.flat_map(|word| in_text(&String::from_utf8_lossy(word))).collect()
}

/// The runs without white space that have `marker`. Skipping the rest keeps a search of many files quick.
fn words_with<'a>(marker: &'static str, mut rest: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let finder = memchr::memmem::Finder::new(marker);
    std::iter::from_fn(move || {
        let (before, after) = rest.split_at(finder.find(rest)?);
        let start = before.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
        let end =
            before.len() + after.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        let word = &rest[start..end];
        rest = &rest[end..];
        Some(word)
    })
}

fn in_text(text: &str) -> Vec<String> {
    let text = unescape(text);
    let mut finder = LinkFinder::new();
    let found = finder.kinds(&[LinkKind::Url]).links(&text);
    found.filter_map(|link| normal(Url::parse(link.as_str()).ok()?)).collect()
}

/// The host and port of a URL.
pub fn server_of(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?[Position::BeforeHost..Position::AfterPort].into())
}

/// The servers of all links in a text, also of those inside other links.
pub fn servers_in(text: &str) -> Vec<String> {
    let text = unescape(text);
    let ends = |c: char| !c.is_alphanumeric() && !"-._:@[]".contains(c);
    let each = text.split("://").skip(1).filter_map(|rest| rest.split(ends).next());
    let each = each.map(|server| server.trim_end_matches(['.', ':']));
    // A port that is its scheme's own isn't written.
    let urls =
        each.flat_map(|server| ["http", "https"].map(|scheme| format!("{scheme}://{server}")));
    urls.filter_map(|url| server_of(&url)).collect()
}

/// Undoes the escapes that HTML, JSON and Markdown put into URLs.
pub fn unescape(text: &str) -> String {
    if !text.contains(['&', '\\']) {
        return text.into();
    }
    ESCAPES.iter().fold(text.into(), |text: String, [from, to]| text.replace(from, to))
}

/// A URL as a server gets it. `None` if it isn't a web link of a usual size.
pub fn normal(mut url: Url) -> Option<String> {
    url.set_fragment(None);
    let is_usual = matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_LINK_BYTES;
    is_usual.then(|| url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_the_same_in_prose_markdown_html_and_json() {
        for text in [
            "See https://A.test/a_(b)?x=1&y=2#top.",
            "[it](https://a.test/a_(b)?x=1&y=2), and ftp://a.test",
            r"[it](https://a.test/a\_\(b\)?x=1\&y=2)",
            "<a href=\"https://a.test:443/a_(b)?x=1&amp;y=2\">",
            r#"{"text":"https:\/\/a.test\/a_(b)?x=1\u0026y=2\nmore"}"#,
        ] {
            assert_eq!(find(text.as_bytes()), ["https://a.test/a_(b)?x=1&y=2"], "{text}");
        }
    }

    #[test]
    fn random_texts_have_the_same_links_word_by_word_as_whole() {
        const PIECES: [&str; 14] = [
            "https://a.test",
            r"http:\/\/b.test",
            "/x",
            "?y=1&amp;z",
            " ",
            "\n",
            "(",
            ")",
            "\"",
            "<",
            ".",
            "é",
            r"\n",
            "://",
        ];
        let set = |links: Vec<String>| links.into_iter().collect::<std::collections::BTreeSet<_>>();
        let mut with_links = 0;
        haft_random::cases(5000, |random| {
            let text = random.text(&PIECES, 12);
            let whole = set(in_text(&text));
            with_links += usize::from(!whole.is_empty());
            assert_eq!(set(find(text.as_bytes())), whole, "{text:?}");
        });
        assert!(with_links > 500);
    }
}
