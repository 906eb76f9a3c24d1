//! Puts tables into the one shape that Markdown has: a header, and rows with a cell for each column.

use scraper::{ElementRef, Html, Node, Selector, node::Text};

/// Past this, a span is a slip or a trick.
const MAX_SPAN: usize = 100;

fn children<'a>(parent: ElementRef<'a>, names: &'a [&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| names.contains(&child.value().name()))
}

/// `None` for a table that only lays a page out.
fn regular(table: ElementRef<'_>) -> Option<String> {
    let is_layout =
        |inner: ElementRef<'_>| matches!(inner.value().name(), "table" | "h1" | "h2" | "pre");
    if table.attr("role") == Some("presentation")
        || table.descendent_elements().skip(1).any(is_layout)
    {
        return None;
    }
    // For each column, how many more rows a cell above covers, and what is in it.
    let mut rows = Vec::new();
    let mut above = Vec::<(usize, String)>::new();
    let mut has_header = false;
    let sections = children(table, &["thead", "tbody", "tfoot"]);
    for row in sections.flat_map(|section| children(section, &["tr"])) {
        has_header |= rows.is_empty()
            && (children(row, &["td"]).all(|cell| cell.text().all(|text| text.trim().is_empty()))
                || row.parent().and_then(ElementRef::wrap)?.value().name() == "thead");
        let mut column = 0;
        for cell in children(row, &["td", "th"]) {
            let span = |name| {
                cell.attr(name)
                    .and_then(|n| n.trim().parse().ok())
                    .unwrap_or(1_usize)
                    .clamp(1, MAX_SPAN)
            };
            for part in 0..span("colspan") {
                column += above.iter().skip(column).take_while(|(left, _)| *left > 0).count();
                above.resize(above.len().max(column + 1), Default::default());
                above[column] =
                    (span("rowspan"), if part == 0 { cell.inner_html() } else { String::new() });
                column += 1;
            }
        }
        let cells = above.iter_mut().map(|(left, html)| {
            let shown = if *left > 0 { html.clone() } else { String::new() };
            *left = left.saturating_sub(1);
            shown
        });
        rows.push(cells.collect::<Vec<_>>());
    }
    if rows.len() < 2 || above.len() < 2 {
        return None;
    }
    let line = |cells: &[String], tag: &str| {
        let each = (0..above.len())
            .map(|at| format!("<{tag}>{}</{tag}>", cells.get(at).map_or("", String::as_str)));
        format!("<tr>{}</tr>", each.collect::<String>())
    };
    let header = if has_header { rows.remove(0) } else { Vec::new() };
    Some(format!(
        "{}<table><thead>{}</thead><tbody>{}</tbody></table>",
        children(table, &["caption"])
            .map(|caption| format!("<p>{}</p>", caption.inner_html()))
            .collect::<String>(),
        line(&header, "th"),
        rows.iter().map(|row| line(row, "td")).collect::<String>()
    ))
}

/// The page's HTML, with each table of data made regular.
pub fn html_of(mut page: Html) -> String {
    let tables = Selector::parse("table").expect("it is constant");
    let made: Vec<_> =
        page.select(&tables).filter_map(|table| Some((table.id(), regular(table)?))).collect();
    // Parsing leaves no NUL in a page, so this marks each one's place.
    for (id, _) in &made {
        let Some(mut table) = page.tree.get_mut(*id) else { continue };
        table.insert_before(Node::Text(Text { text: "\0".into() }));
        table.detach();
    }
    let html = page.html();
    let mut made = made.into_iter().map(|(_, html)| html);
    html.split('\0').map(|part| part.to_owned() + &made.next().unwrap_or_default()).collect()
}
