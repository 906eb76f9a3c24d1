//! Words that the parser takes for markup, as when a web form pastes "the <script> tag" into a mail unescaped.
//!
//! Mail programs don't show them either, so they count as hidden text.

use std::collections::HashSet;

use haft_text::count_letters;
use scraper::{ElementRef, Html, Node, node::Element};

/// The elements that mail often leaves unclosed.
const OFTEN_UNCLOSED: &str = "a|b|big|blockquote|body|br|caption|center|code|col|colgroup|dd|div|dl|dt|em|\
                              font|form|h1|h2|h3|h4|h5|h6|head|hr|html|i|img|input|label|li|link|meta|nobr|\
                              ol|optgroup|option|p|pre|s|select|small|span|strong|sub|sup|table|tbody|td|\
                              tfoot|th|thead|tr|tt|u|ul|wbr";

/// How many letters of `source` were lost in this way. `shown` is the text that it was rendered as.
pub fn count(source: &str, document: &Html, shown: &str) -> usize {
    let lower = source.to_ascii_lowercase();
    let names =
        lower.split("</").skip(1).filter_map(|tag| tag.split(['>', ' ', '\r', '\n']).next());
    let closed: HashSet<_> = names.collect();
    let shown: HashSet<_> = words(shown).collect();

    let mut letters = count_letters(unfinished_tag(source));
    for node in document.tree.nodes() {
        letters += match node.value() {
            Node::Comment(comment) if runs_to_the_end(comment, source) => count_letters(comment),
            Node::Comment(comment) => only_for_outlook(comment, &shown),
            Node::Element(element) if matches!(element.name(), "script" | "style" | "title") => {
                let texts = node.children().filter_map(|child| child.value().as_text());
                texts
                    .filter(|text| runs_to_the_end(text, source))
                    .map(|text| count_letters(text))
                    .sum()
            }
            Node::Element(element) if !closed.contains(element.name()) => typed_tag(element),
            _ => 0,
        };
    }
    letters
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// What follows a last `<` that starts a tag, if no `>` ends it.
fn unfinished_tag(source: &str) -> &str {
    let rest = source.rsplit('>').next().unwrap_or_default();
    let mut starts = rest.match_indices('<').map(|(at, _)| &rest[at + 1..]);
    starts.find(|tag| tag.starts_with(|c: char| c.is_ascii_alphabetic())).unwrap_or_default()
}

/// Whether nothing closed the comment or the element that holds `text`.
fn runs_to_the_end(text: &str, source: &str) -> bool {
    let mut source = source.chars().rev().filter(|c| !c.is_whitespace());
    text.chars().rev().filter(|c| !c.is_whitespace()).all(|c| source.next() == Some(c))
}

/// The letters of a tag that is never closed, if it looks like `<order 55>` or `<ann@a.test>`.
fn typed_tag(element: &Element) -> usize {
    let is_markup = OFTEN_UNCLOSED.split('|').any(|name| name == element.name())
        || element.name().starts_with("o:")
        || element.attrs().any(|(_, value)| !value.is_empty());
    let words = element.attrs().map(|(name, _)| name).chain([element.name()]);
    if is_markup { 0 } else { words.map(count_letters).sum() }
}

/// Outlook shows what is in `<!--[if mso]> … <![endif]-->`. This counts the words there that others don't see.
fn only_for_outlook(comment: &str, shown: &HashSet<&str>) -> usize {
    let Some((_, inner)) = comment.strip_prefix("[if").and_then(|rest| rest.split_once("]>"))
    else {
        return 0;
    };
    let fragment = Html::parse_fragment(inner);
    let mut letters = 0;
    let mut pending = vec![fragment.root_element()];
    while let Some(element) = pending.pop() {
        if matches!(element.value().name(), "xml" | "style") {
            continue;
        }
        pending.extend(element.children().filter_map(ElementRef::wrap));
        for text in element.children().filter_map(|child| child.value().as_text()) {
            letters +=
                words(text).filter(|word| !shown.contains(word)).map(count_letters).sum::<usize>();
        }
    }
    letters
}
