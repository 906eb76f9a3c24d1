//! A report as one HTML file, with no script.

use super::Block;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn escape(text: &str) -> String {
    haft_types::text::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

pub(super) fn render(blocks: &[Block]) -> String {
    let each = blocks.iter().map(|block| match block {
        Block::Title(title) => format!("<title>{0}</title>\n<h1>{0}</h1>", escape(title)),
        Block::Section(title) => format!("<h2>{title}</h2>"),
        Block::Step(name) => format!(r#"<h3 id="{0}">{0}</h3>"#, escape(name)),
        Block::Text(text) => format!("<p>{}</p>", escape(text)),
        Block::Aside(text) => format!(r#"<p class="aside">{}</p>"#, escape(text)),
        Block::Points(points) => {
            let cite = |step: &String| format!(r##" <a href="#{0}">{0}</a>"##, escape(step));
            let each = points.iter().map(|(text, cites)| {
                format!("<li>{}{}</li>", escape(text), cites.iter().map(cite).collect::<String>())
            });
            format!("<ul>{}</ul>", each.collect::<String>())
        }
        Block::Chart(chart) => chart.svg(),
        Block::Raw(label, json) => {
            format!("<details><summary>{label}</summary><pre>{}</pre></details>", escape(json))
        }
    });
    let head = [
        "<!doctype html>",
        r#"<meta charset="utf-8">"#,
        r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
        &format!(r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#),
        &format!("<style>{STYLE}{}</style>", super::CHART_STYLE),
    ];
    head.map(String::from).into_iter().chain(each).map(|line| line + "\n").collect()
}
