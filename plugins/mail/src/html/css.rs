//! The CSS declarations that apply to an element.

use cssparser::{ParseError, Parser, ToCss, Token};
use scraper::{ElementRef, Html, Selector};

/// Each is tried on every element.
const MAX_RULES: usize = 2000;

/// The starts of the names of the properties that can hide text, mark it or set it apart.
const WATCHED: [&str; 22] = [
    "display",
    "visibility",
    "opacity",
    "font",
    "color",
    "background",
    "height",
    "max-height",
    "width",
    "max-width",
    "overflow",
    "left",
    "right",
    "top",
    "margin",
    "padding",
    "float",
    "position",
    "text-",
    "clip",
    "transform",
    "white-space",
];

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// In lower case, with escapes and comments resolved. A function and its arguments are one word.
    pub words: Vec<String>,
    important: bool,
}

/// Its rules are in order of weight.
pub struct Sheet(Vec<(usize, Selector, Vec<Declaration>)>);

impl Sheet {
    pub fn of(document: &Html) -> Self {
        let mut sheet = Self(Vec::new());
        for style in document
            .root_element()
            .descendent_elements()
            .filter(|element| element.value().name() == "style")
        {
            if style.attr("media").is_none_or(applies) {
                sheet.read(&mut Parser::new(&style.text().collect::<String>()), true);
            }
        }
        sheet.0.sort_by_key(|(weight, ..)| *weight);
        sheet
    }

    fn read(&mut self, parser: &mut Parser<'_>, top: bool) {
        let mut start = parser.position();
        while let Ok(token) = parser.next().cloned() {
            if token == Token::CurlyBracketBlock {
                let prelude = parser.slice_from(start).trim_end_matches('{').trim();
                nested(parser, |block| match prelude.to_ascii_lowercase().strip_prefix("@media") {
                    Some(query) if top && applies(query) => self.read(block, false),
                    Some(_) => {}
                    None => self.add(prelude, declarations(block)),
                });
            }
            if matches!(
                token,
                Token::CurlyBracketBlock | Token::Semicolon | Token::CDO | Token::CDC
            ) {
                start = parser.position();
            }
        }
    }

    fn add(&mut self, selectors: &str, declarations: Vec<Declaration>) {
        for text in selectors.split(',').filter(|_| !declarations.is_empty()) {
            if let (Ok(selector), true) = (Selector::parse(text), self.0.len() < MAX_RULES) {
                let weight = text.matches('#').count() * 100
                    + text.matches(['.', '[']).count() * 10
                    + text.split_whitespace().count();
                self.0.push((weight, selector, declarations.clone()));
            }
        }
    }

    /// The last of each name is the one that counts.
    pub fn declarations(&self, element: ElementRef<'_>) -> Vec<Declaration> {
        let matching = self.0.iter().filter(|(_, selector, _)| selector.matches(&element));
        let mut all: Vec<_> =
            matching.flat_map(|(.., declarations)| declarations.iter().cloned()).collect();
        if let Some(inline) = element.attr("style") {
            all.extend(declarations(&mut Parser::new(inline)));
        }
        all.sort_by_key(|declaration| declaration.important);
        all
    }
}

/// Whether a media query holds on an ordinary desktop screen.
fn applies(query: &str) -> bool {
    !["print", "max-", "prefers-", "not "].iter().any(|word| query.contains(word))
}

fn nested<'i, T: Default>(parser: &mut Parser<'i>, read: impl FnOnce(&mut Parser<'i>) -> T) -> T {
    let result = parser.parse_nested_block(|block| {
        let value = read(block);
        while block.next().is_ok() {}
        Ok::<_, ParseError<()>>(value)
    });
    result.unwrap_or_default()
}

fn declarations(parser: &mut Parser<'_>) -> Vec<Declaration> {
    let mut all = Vec::new();
    let mut words = Vec::<String>::new();
    loop {
        match parser.next().cloned() {
            Ok(Token::Colon | Token::Delim('!')) => {}
            Ok(Token::Function(name)) => {
                let arguments = nested(parser, |block| {
                    std::iter::from_fn(|| block.next().ok().map(ToCss::to_css_string))
                        .collect::<Vec<_>>()
                });
                words.push(format!("{name}({})", arguments.join(" ")).to_ascii_lowercase());
            }
            // An escape would come back from `to_css_string` for one that starts with a digit.
            Ok(Token::Hash(digits) | Token::IDHash(digits)) => {
                words.push(format!("#{digits}").to_ascii_lowercase())
            }
            Ok(token) if token != Token::Semicolon => {
                words.push(token.to_css_string().to_ascii_lowercase())
            }
            end => {
                let important = words.pop_if(|last| last == "important").is_some();
                if let [name, value @ ..] = &std::mem::take(&mut words)[..]
                    && WATCHED.iter().any(|start| name.starts_with(start))
                {
                    all.push(Declaration { name: name.clone(), words: value.to_vec(), important });
                }
                if end.is_err() {
                    return all;
                }
            }
        }
    }
}
