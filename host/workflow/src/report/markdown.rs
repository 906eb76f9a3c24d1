//! A report as Markdown. It has the summaries and the charts; the raw data is in the HTML one.

use haft_types::text::printable;

use super::Block;

/// On one line, with nothing that a renderer would take for a link, an image, HTML or a block.
fn escape(text: &str) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let start = line.find(|c: char| !c.is_ascii_digit());
    let each = line.char_indices().map(|(at, c)| {
        let within_word = c == '_'
            && [line[..at].chars().next_back(), line[at + 1..].chars().next()]
                .iter()
                .all(|c| c.is_some_and(char::is_alphanumeric));
        let is_mark = ("\\`*_[]<>&|~$#".contains(c) && !within_word)
            || (Some(at) == start && "-+=.)".contains(c));
        if is_mark { format!("\\{c}") } else { c.into() }
    });
    each.collect()
}

pub(super) fn render(blocks: &[Block]) -> String {
    let each = blocks.iter().filter_map(|block| {
        Some(match block {
            Block::Title(title) => format!("# {}", escape(title)),
            Block::Section(title) => format!("## {title}"),
            Block::Step(name) => format!("### {name}"),
            Block::Text(text) => text.lines().map(escape).collect::<Vec<_>>().join("  \n"),
            Block::Aside(text) => format!("*{}*", escape(text)),
            Block::Points(points) => {
                let cite = |step: &String| format!(" [{step}](#{})", step.to_lowercase());
                let each = points.iter().map(|(text, cites)| {
                    format!("- {}{}", escape(text), cites.iter().map(cite).collect::<String>())
                });
                each.collect::<Vec<_>>().join("\n")
            }
            Block::Chart(chart) => {
                format!("```text\n{}\n```", printable(&chart.text()).replace('`', "'"))
            }
            Block::Raw(..) => return None,
        })
    });
    each.collect::<Vec<_>>().join("\n\n") + "\n"
}
