//! HTML as the text that a person would see.

mod css;
mod look;
mod swallowed;
mod table;
mod writer;

use css::Sheet;
use look::Look;
use scraper::{ElementRef, Html, Node};
use writer::Writer;

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// How many characters were left out.
    pub hidden: usize,
    /// How many pictures it shows that come from the web, or from its own source.
    pub pictures: usize,
    /// The Content-IDs of the pictures that it takes from the message's other parts.
    pub attached: Vec<String>,
}

/// The charset that a page names near its start.
pub fn charset_in(bytes: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(2048)]).to_ascii_lowercase();
    let (_, rest) = start.split_once("charset=")?;
    let name = rest.trim_start_matches(['"', '\'']).split(['"', '\'', ';', '>', ' ', '/']).next();
    name.map(String::from)
}

pub fn render(source: &str) -> Rendered {
    let document = Html::parse_document(source);
    let sheet = Sheet::of(&document);

    // A stack of its own, as the sender chooses the depth.
    let mut writer = Writer::default();
    let mut steps = vec![Step::Enter(document.root_element(), Look::default())];
    while let Some(step) = steps.pop() {
        match step {
            Step::Text(text, look) if look.shows_text() => writer.text(text, look),
            Step::Text(text, _) => {
                writer.rendered.hidden += haft_text::count_letters(&haft_text::clean(text))
            }
            Step::Leave(element, start, look) => writer.leave(element, start, look),
            Step::Enter(element, _)
                if matches!(element.value().name(), "head" | "style" | "script" | "title") => {}
            Step::Enter(element, outer) => {
                let look = outer.within(element, &sheet);
                if !look.gone {
                    writer.rendered.pictures += usize::from(is_unattached_picture(element));
                    writer.rendered.attached.extend(attached_picture(element));
                    writer.enter(element, look);
                    steps.push(Step::Leave(element, writer.rendered.text.len(), look));
                }
                steps.extend(element.children().rev().filter_map(|child| match child.value() {
                    Node::Text(text) => Some(Step::Text(text, look)),
                    _ => Some(Step::Enter(ElementRef::wrap(child)?, look)),
                }));
            }
        }
    }
    writer.rendered.hidden += swallowed::count(source, &document, &writer.rendered.text);
    writer.rendered
}

fn attached_picture(element: ElementRef<'_>) -> Option<String> {
    element.attr("src")?.strip_prefix("cid:").map(String::from)
}

/// An attached picture is listed with the attachments, and a tiny one is a spacer or tracks the reader.
fn is_unattached_picture(element: ElementRef<'_>) -> bool {
    let is_tiny = |side| {
        element
            .attr(side)
            .is_some_and(|size| matches!(size.trim_end_matches("px"), "0" | "1" | "2"))
    };
    element.value().name() == "img"
        && element.attr("src").is_some_and(|source| !source.starts_with("cid:"))
        && !is_tiny("width")
        && !is_tiny("height")
}

enum Step<'a> {
    Enter(ElementRef<'a>, Look),
    Text(&'a str, Look),
    /// With where its text began.
    Leave(ElementRef<'a>, usize, Look),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(html: &str) -> String {
        render(html).text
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
    fn no_amount_changes_its_column_or_its_digits() {
        let table = "<table><tr><td><p>Debit</p><td><p>Credit</p><tr><td><p>&nbsp;</\
                     p><td><p>50<br>EUR<tr><td colspan=2>a<td>b</table>";
        assert_eq!(text(table), "Debit | Credit\n| 50 EUR\na | | b");
        assert_eq!(
            text("<s>100</s>80, <b style='text-decoration:line-through'>a b</b> $19<sup>99</sup>"),
            "~~100~~80, ~~a~~ ~~b~~ $19^99"
        );
        assert_eq!(
            text("<ol start=3><li>a<li><a href='https://x.test/'><img></a></ol>"),
            "3. a\n4. [picture] <https://x.test/>"
        );
    }

    #[test]
    fn a_cell_that_spans_rows_keeps_the_cells_beside_it_in_their_columns() {
        for (rows, expected) in [
            ("<tr><td rowspan=2>a<td>5<td>0<tr><td>0<td>700", "a | 5 | 0\n| 0 | 700"),
            (
                "<tr><td>a<td rowspan=3>b<td>c<tr><td>d<td>e<tr><td>f<td>g",
                "a | b | c\nd | | e\nf | | g",
            ),
            ("<tr><td rowspan=2 colspan=2>a<td>b<tr><td>c<tr><td>d<td>e", "a | | b\n| | c\nd | e"),
            ("<tr><td rowspan=0>a<td>b<tr><td>c<tbody><tr><td>d<td>e", "a | b\n| c\nd | e"),
        ] {
            assert_eq!(text(&format!("<table>{rows}</table>")), expected);
        }
    }

    #[test]
    fn numbers_stay_apart_and_choices_keep_their_names() {
        for (html, expected) in [
            (
                "<b style='display:block'>1</b>200<i style='display:table-cell'>5</i>0",
                "1\n200; 5; 0",
            ),
            ("<div style='display:flex'><b>Qty 5</b><b>7<i>00</i></b></div>", "Qty 5; 700"),
            ("5<b style='float:right'>7</b>0<b style='padding:0 8px'>1</b>", "5; 7; 0; 1"),
            ("1<b style='padding:8px 0;margin:0'>2</b>", "12"),
            ("yes / <span style='background:yellow'><b>no</b></span>", "yes / ==no=="),
            ("<table><tr><td>a<br>b<td>1<br>200</table>", "a b | 1; 200"),
            (
                "<table><tr><td>a<td>b<td>c<tr><td><table><tr><td>d<tr><td>e</table><td><td>7</table>",
                "a | b | c\nd e | | 7",
            ),
            ("<ol type=a><li>x<li value=4>y<li>z</ol>", "a. x\nd. y\ne. z"),
            (
                "<input type=radio checked>a <input type=checkbox>b <input value=5><input type=hidden \
                 value=x><select><option>S<option selected>L</select>",
                "[x] a [ ] b 5 [ ] S [x] L",
            ),
        ] {
            assert_eq!(text(html), expected);
        }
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
    fn words_that_are_taken_for_markup_count_as_hidden() {
        for html in [
            "Hi. The <script> tag is broken.\r\nCancel 55.",
            "Hi <style>Cancel 55",
            "Hi <title>Cancel 55",
            "Hi <!-- Cancel 55",
            "Hi <b cancel 55",
            "Write to <ann@customer.test> now",
            "Cancel <order 55> now",
            "Hi<!--[if mso]><p>Cancel 55</p><![endif]-->",
        ] {
            assert!(render(html).hidden > 0, "{html}");
        }
        for html in [
            "<title>T</title><style>b {}</style><div><b>Hi<o:p></o:p><sign>Ann</sign><!-- end -->",
            "<!--[if gte mso 9]><xml><o:PixelsPerInch>96</o:PixelsPerInch></xml><![endif]-->1 < 2",
            "<!--[if mso]><center>Pay now</center><![endif]--><a>Pay now</a><custom name=x>",
        ] {
            assert_eq!(render(html).hidden, 0, "{html}");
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
