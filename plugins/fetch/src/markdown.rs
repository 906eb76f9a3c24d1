//! HTML as Markdown, with links that can be fetched.

use haft_sdk::{Result, fit};
use htmd::HtmlToMarkdown;
use scraper::{Html, Node, Selector};
use url::Url;

/// The conversion would put a backslash before these in a link, and a link that is copied with that
/// is another URL. So meanwhile each has a stand-in, of those that Unicode keeps for such uses.
const STAND_INS: [[&str; 2]; 3] = [["&", "\u{fdd0}"], ["(", "\u{fdd1}"], [")", "\u{fdd2}"]];

/// What a reader doesn't see, or doesn't read.
const LEFT_OUT: &str = r#"head, script, style, template, svg, iframe, nav, [hidden], [aria-hidden="true"],
    [style*="display:none" i], [style*="display: none" i], [style*="visibility:hidden" i], [style*="visibility: hidden" i]"#;

/// The converter recurses. Browsers stop nesting at 512.
const MAX_DEPTH: usize = 150;

/// The label after `charset=`, in a header or a `meta` tag.
pub fn charset(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once("charset=")?;
    rest.trim_start_matches(['"', '\''])
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
        .next()
}

/// Returns the title too.
pub fn convert(html: &str, url: &str) -> Result<(Option<String>, String)> {
    let mut page = Html::parse_document(html);
    let select = |page: &Html, css| -> Vec<_> {
        page.select(&Selector::parse(css).expect("it is constant"))
            .map(|found| found.id())
            .collect()
    };
    let first = |css| page.select(&Selector::parse(css).ok()?).next();
    let title = first("title").map(|title| {
        fit::clip(&title.text().flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "), 200)
    });
    let here = Url::parse(url)?;
    let base =
        first("base[href]").and_then(|base| here.join(base.attr("href")?).ok()).unwrap_or(here);

    for id in select(&page, "a[href], img[src]") {
        let Some(mut node) = page.tree.get_mut(id) else { continue };
        let Node::Element(element) = node.value() else { continue };
        for (_, target) in
            element.attrs.iter_mut().filter(|(name, _)| matches!(&*name.local, "href" | "src"))
        {
            // A data: URL would fill the page with base64.
            let absolute = base
                .join(target)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
            let link = absolute.map(String::from).unwrap_or_default();
            *target =
                STAND_INS.iter().fold(link, |link, [sign, other]| link.replace(sign, other)).into();
        }
    }
    for id in select(&page, LEFT_OUT) {
        if let Some(mut node) = page.tree.get_mut(id) {
            node.detach();
        }
    }
    // Or 10<sup>3</sup> would read as 103. One that holds a link is a footnote.
    for id in select(&page, "sup:not(:has(a))") {
        let caret = Node::Text(scraper::node::Text { text: "^".into() });
        page.tree.get_mut(id).map(|mut node| node.prepend(caret).id());
    }
    flatten(&mut page);
    let converter = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let markdown = converter.convert(crate::tables::html_of(page))?;
    Ok((title, STAND_INS.iter().fold(markdown, |text, [sign, other]| text.replace(other, sign))))
}

/// What is nested too deeply becomes its text.
fn flatten(page: &mut Html) {
    let mut pending = vec![(page.tree.root().id(), 0)];
    while let Some((id, depth)) = pending.pop() {
        let Some(node) = page.tree.get(id) else { continue };
        if depth < MAX_DEPTH {
            pending.extend(node.children().map(|child| (child.id(), depth + 1)));
            continue;
        }
        let text = node
            .descendants()
            .filter_map(|inner| inner.value().as_text().map(|text| &**text))
            .collect::<Vec<_>>()
            .join(" ");
        let Some(mut node) = page.tree.get_mut(id) else { continue };
        node.insert_before(Node::Text(scraper::node::Text { text: text.into() }));
        node.detach();
    }
}
