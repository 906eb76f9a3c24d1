//! HTML as the text that a person would see.

mod css;
mod look;

use css::Sheet;
use look::Look;
use scraper::{ElementRef, Html, Node};

/// Longer ones are for tracking, and only their site is shown.
const MAX_URL_BYTES: usize = 200;

const BLOCKS: [&str; 17] = [
    "div", "tr", "li", "dt", "dd", "ul", "ol", "table", "pre", "section", "article", "header",
    "footer", "center", "address", "caption", "hr",
];
const PARAGRAPHS: [&str; 8] = ["p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"];

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// How many characters were left out.
    pub hidden: usize,
}

pub fn render(bytes: &[u8], charset: Option<&str>) -> Rendered {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(2048)]).to_ascii_lowercase();
    let own = start.split_once("charset=").and_then(|(_, rest)| {
        rest.trim_start_matches(['"', '\'']).split(['"', '\'', ';', '>', ' ', '/']).next()
    });
    let document = Html::parse_document(&haft_text::decode(bytes, charset.or(own)));
    let sheet = Sheet::of(&document);

    // A stack of its own, as the sender chooses the depth.
    let (mut writer, mut steps) =
        (Writer::default(), vec![Step::Enter(document.root_element(), Look::default())]);
    while let Some(step) = steps.pop() {
        match step {
            Step::Text(text, look) if look.shows_text() => writer.text(text, look.keeps_spaces),
            Step::Text(text, _) => {
                writer.rendered.hidden +=
                    crate::mime::clean(text).chars().filter(|c| c.is_alphanumeric()).count()
            }
            Step::Leave(element, start, look) => writer.leave(element, start, look),
            Step::Enter(element, _)
                if matches!(element.value().name(), "head" | "style" | "script" | "title") => {}
            Step::Enter(element, outer) => {
                let look = outer.within(element, &sheet);
                if !look.gone {
                    writer.enter(element);
                    steps.push(Step::Leave(element, writer.rendered.text.len(), look));
                }
                steps.extend(element.children().rev().filter_map(|child| match child.value() {
                    Node::Text(text) => Some(Step::Text(text, look)),
                    _ => Some(Step::Enter(ElementRef::wrap(child)?, look)),
                }));
            }
        }
    }
    writer.rendered
}

enum Step<'a> {
    Enter(ElementRef<'a>, Look),
    Text(&'a str, Look),
    /// With where its text began.
    Leave(ElementRef<'a>, usize, Look),
}

/// Breaks and spaces are owed until there is text to put after them.
#[derive(Default)]
struct Writer {
    rendered: Rendered,
    quotes: usize,
    breaks: usize,
    gap: &'static str,
    bullet: bool,
}

impl Writer {
    fn enter(&mut self, element: ElementRef<'_>) {
        let name = element.value().name();
        self.end_block(name);
        match name {
            "br" => self.breaks += 1,
            "li" => self.bullet = true,
            "td" | "th" => {
                // An empty cell keeps its column.
                if self.gap == " | " && self.breaks == 0 {
                    self.rendered.text += " |";
                }
                self.gap = " | ";
            }
            "blockquote" => self.quotes += 1,
            _ => {}
        }
    }

    fn leave(&mut self, element: ElementRef<'_>, start: usize, look: Look) {
        let name = element.value().name();
        self.end_block(name);
        self.quotes -= usize::from(name == "blockquote");
        let words = self.rendered.text[start..].trim();
        if let Some(url) = element
            .attr("href")
            .map(str::trim)
            .filter(|url| name == "a" && url.starts_with("http") && look.shows_text())
            && !words.is_empty()
            && !words.ends_with(url.trim_end_matches('/'))
        {
            let site = url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end]);
            let shown = if url.len() > MAX_URL_BYTES || url.contains(char::is_whitespace) {
                format!("{}/…", site.split_whitespace().next().unwrap_or_default())
            } else {
                url.into()
            };
            self.rendered.text +=
                &format!(" <{}>", haft_sdk::fit::clip(&crate::mime::clean(&shown), MAX_URL_BYTES));
        }
    }

    fn end_block(&mut self, name: &str) {
        self.breaks = self.breaks.max(if PARAGRAPHS.contains(&name) {
            2
        } else {
            BLOCKS.contains(&name).into()
        });
    }

    fn text(&mut self, text: &str, keeps_spaces: bool) {
        let text = crate::mime::clean(text);
        let separates =
            |c: char| if keeps_spaces { c == '\n' } else { c.is_whitespace() && c != '\u{3000}' };
        for (index, word) in text.split(separates).enumerate() {
            if index > 0 && keeps_spaces {
                self.breaks += 1;
            } else if index > 0 && self.gap.is_empty() {
                self.gap = " ";
            }
            if !word.trim_matches('\u{200c}').is_empty() {
                self.word(word);
            }
        }
    }

    fn word(&mut self, word: &str) {
        let out = &mut self.rendered.text;
        let (breaks, gap) = (std::mem::take(&mut self.breaks), std::mem::take(&mut self.gap));
        if breaks > 0 || out.is_empty() {
            *out += &"\n".repeat(if out.is_empty() { 0 } else { breaks.min(2) });
            *out += &"> ".repeat(self.quotes.min(8));
        } else {
            *out += gap;
        }
        if std::mem::take(&mut self.bullet) {
            *out += "- ";
        }
        *out += word;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(html: &str) -> String {
        render(html.as_bytes(), None).text
    }

    #[test]
    fn structure_survives_as_text() {
        let html = "<title>T</title><p>A &amp;\n b<br>c <a href='https://x.test/1'>d</a><ul><li>e</ul>\
                    <table><tr><td>f<td><td>g<tr><td>h<td>i</table><blockquote>j<div>k</div></blockquote><pre>l  m\nn</pre>";
        assert_eq!(
            text(html),
            "A & b\nc d <https://x.test/1>\n\n- e\nf | | g\nh | i\n\n> j\n> k\n\nl  m\nn"
        );
    }

    #[test]
    fn what_a_person_would_not_see_is_left_out() {
        for hidden in [
            "<div hidden>X</div>",
            "<!-- X -->",
            "<script>X</script>",
            "<template>X</template>",
            "<img alt=X>",
            "<b style='DISPLAY : None !important'><i style='display:block'>X</i></b>",
            "<b style='d\\69splay:/**/none'>X</b>",
            "<b style='visibility:hidden'>X</b>",
            "<b style='opacity:0'>X</b>",
            "<b style='font-size:0'>X</b>",
            "<b style='font-size:1px'><i style='font-size:100%'>X</i></b>",
            "<b style='font:0/0 a'>X</b>",
            "<b style='color:#FFF'>X</b>",
            "<font color=white>X</font>",
            "<b style='color:transparent'>X</b>",
            "<b style='color:rgba(0,0,0,0)'>X</b>",
            "<b style='background:#123;color:rgb(17, 34, 52)'>X</b>",
            "<div style='max-height:0;overflow:hidden'>X</div>",
            "<b style='position:absolute;left:-9999px'>X</b>",
            "<style>p b.a, #z {display:none} b {display:inline}</style><p><b class=a>X</b></p>",
            "<style>@media screen { .a {display:none} }</style><b class=a>X</b>",
            "\u{e0058}",
        ] {
            assert_eq!(text(&format!("{hidden}seen")), "seen", "{hidden}");
        }
    }

    #[test]
    fn ordinary_layout_tricks_hide_nothing() {
        for html in [
            "<div style='font-size:0'><div style='font-size:14px'>seen</div></div>",
            "<table><tr><td bgcolor='#003366'><a style='color:#fff'>seen</a></table>",
            "<div style='background:url(a.png);color:white'>seen</div>",
            "<style>.b {background-color:navy} @media (max-width:600px) { .b {display:none} \
             }</style><p class=b style='color:white'>seen",
            "<p hidden>X<p>seen",
        ] {
            assert_eq!(text(html), "seen", "{html}");
        }
    }
}
