//! Whether text would be seen, as far as its styles say.

use cssparser::color::{parse_hash_color, parse_named_color};
use scraper::ElementRef;

use super::css::Sheet;

/// Red, green and blue from 0 to 255, and opacity from 0 to 1.
type Colour = ([f32; 3], f32);

#[derive(Clone, Copy, PartialEq)]
pub enum Apart {
    OnItsOwnLine,
    InTheLine,
}

#[derive(Clone, Copy)]
pub struct Look {
    /// Nothing inside can show again.
    pub gone: bool,
    pub keeps_spaces: bool,
    pub struck: bool,
    pub highlighted: bool,
    /// How a style has this one element stand apart from its neighbours.
    pub apart: Option<Apart>,
    /// Whether this one element puts each of its children in a box of its own.
    is_flex_or_grid: bool,
    invisible: bool,
    /// In pixels.
    font_size: f32,
    colour: Colour,
    /// `None` is a picture.
    background: Option<[f32; 3]>,
}

impl Default for Look {
    fn default() -> Self {
        Self {
            gone: false,
            keeps_spaces: false,
            struck: false,
            highlighted: false,
            apart: None,
            is_flex_or_grid: false,
            invisible: false,
            font_size: 16.0,
            colour: ([0.0; 3], 1.0),
            background: Some([255.0; 3]),
        }
    }
}

impl Look {
    pub fn shows_text(&self) -> bool {
        let (ink, opacity) = self.colour;
        let blends_in = self.background.is_some_and(|paper| {
            paper.iter().zip(ink).all(|(paper, ink)| (paper - ink).abs() * opacity < 16.0)
        });
        !self.gone && !self.invisible && self.font_size >= 3.0 && opacity > 0.05 && !blends_in
    }

    /// The look inside `element`, which stands in this one.
    pub fn within(self, element: ElementRef<'_>, sheet: &Sheet) -> Self {
        let name = element.value().name();
        let mut look = self;
        let attribute = |key| element.attr(key).map(|value| value.trim().to_ascii_lowercase());
        look.gone |= matches!(
            name,
            "template"
                | "noscript"
                | "iframe"
                | "noembed"
                | "noframes"
                | "datalist"
                | "desc"
                | "metadata"
        );
        look.apart = None;
        look.is_flex_or_grid = false;
        let mut has_gap = self.is_flex_or_grid;
        look.keeps_spaces |= name == "pre";
        look.struck |= matches!(name, "s" | "del" | "strike");
        look.colour = attribute(if name == "body" { "text" } else { "color" })
            .and_then(|word| colour(&word))
            .unwrap_or(look.colour);
        look.paint(attribute("bgcolor").as_slice());
        look.background = look.background.filter(|_| element.attr("background").is_none());

        let mut undisplayed = element.attr("hidden").is_some();
        let mut faded = false;
        let mut flat = false;
        let mut clips = false;
        let mut away = false;
        for declaration in sheet.declarations(element) {
            let words = &declaration.words;
            let Some(word) = words.first() else { continue };
            let pixels = length(word, self.font_size);
            has_gap |= makes_gap(&declaration.name, words, self.font_size);
            match declaration.name.as_str() {
                "display" => {
                    undisplayed = word == "none";
                    look.is_flex_or_grid = word.ends_with("flex") || word.ends_with("grid");
                    look.apart = match word.as_str() {
                        "block" | "flex" | "grid" | "table" | "table-row" | "list-item" => {
                            Some(Apart::OnItsOwnLine)
                        }
                        "table-cell" | "inline-block" => Some(Apart::InTheLine),
                        _ => None,
                    }
                }
                "visibility" => look.invisible = word == "hidden" || word == "collapse",
                "opacity" => faded = length(word, 1.0).is_some_and(|opacity| opacity <= 0.05),
                "font-size" => {
                    look.font_size =
                        pixels.unwrap_or(if word == "inherit" { self.font_size } else { 16.0 })
                }
                // A weight is a bare number too.
                "font" => {
                    look.font_size = words
                        .iter()
                        .filter(|word| !word.ends_with("00"))
                        .find_map(|word| length(word, self.font_size))
                        .unwrap_or(16.0)
                }
                "color" => look.colour = colour(word).unwrap_or(look.colour),
                "background" | "background-color" | "background-image" => look.paint(words),
                "height" | "max-height" | "width" | "max-width" => {
                    flat |= !word.ends_with('%') && pixels.is_some_and(|pixels| pixels <= 1.0)
                }
                "overflow" | "overflow-x" | "overflow-y" => {
                    clips = word == "hidden" || word == "clip"
                }
                "left" | "right" | "top" | "margin-left" | "margin-top" | "text-indent" => {
                    away |= pixels.is_some_and(|pixels| pixels <= -500.0)
                }
                "transform" => away |= word == "scale(0)",
                "clip" | "clip-path" => {
                    away |= word.starts_with("rect(0")
                        || word.starts_with("rect(1px")
                        || ["inset(50%)", "inset(100%)", "circle(0)"].contains(&word.as_str())
                }
                "text-decoration" | "text-decoration-line" => {
                    look.struck |= words.iter().any(|word| word == "line-through")
                }
                "white-space" => look.keeps_spaces = word.starts_with("pre"),
                _ => {}
            }
        }
        look.apart = look.apart.or(has_gap.then_some(Apart::InTheLine));
        let is_bright = |[red, green, blue]: [f32; 3]| {
            red.max(green).max(blue) - red.min(green).min(blue) > 40.0
        };
        let is_painted =
            look.background != self.background && look.background.is_some_and(is_bright);
        look.highlighted |= name == "mark" || (is_painted && matches!(name, "span" | "font" | "b"));
        look.gone |= undisplayed || faded || away || (flat && clips);
        look
    }

    fn paint(&mut self, words: &[String]) {
        if words.iter().any(|word| word.starts_with("url(") || word.contains("gradient(")) {
            self.background = None;
        } else if let Some((paint, opacity)) = words.iter().find_map(|word| colour(word)) {
            let blend = |under: [f32; 3]| {
                std::array::from_fn(|channel| {
                    paint[channel] * opacity + under[channel] * (1.0 - opacity)
                })
            };
            self.background = if opacity >= 1.0 { Some(paint) } else { self.background.map(blend) };
        }
    }
}

/// Whether a declaration moves an element away from the text beside it.
fn makes_gap(property: &str, words: &[String], font_size: f32) -> bool {
    let is_wide = |word: &String| length(word, font_size).is_some_and(|pixels| pixels >= 3.0);
    match property {
        "float" => words[0] != "none",
        "position" => words[0] == "absolute",
        "margin-left" | "margin-right" | "padding-left" | "padding-right" => is_wide(&words[0]),
        // The second and the fourth value are for the sides.
        "margin" | "padding" => words.iter().cycle().take(4).skip(1).step_by(2).any(is_wide),
        _ => false,
    }
}

/// In pixels. `whole` is what 100% and 1em stand for.
fn length(word: &str, whole: f32) -> Option<f32> {
    let (number, unit) = word
        .split_at(word.find(|c: char| c.is_ascii_alphabetic() || c == '%').unwrap_or(word.len()));
    let scale = match unit {
        "" | "px" => 1.0,
        "pt" => 4.0 / 3.0,
        "mm" => 3.8,
        "%" => whole / 100.0,
        "em" | "ex" => whole,
        _ => 16.0,
    };
    Some(number.parse::<f32>().ok()? * scale)
}

fn colour(word: &str) -> Option<Colour> {
    if word == "transparent" {
        return Some(([0.0; 3], 0.0));
    }
    if let Some((function, arguments)) = word.trim_end_matches(')').split_once('(') {
        let values: Vec<_> =
            arguments.split([' ', ',', '/']).filter(|value| !value.is_empty()).collect();
        let opacity = values.get(3).map_or(Some(1.0), |value| length(value, 1.0))?;
        let channel = |index: usize| length(values.get(index)?, 255.0);
        return match function.trim_end_matches('a') {
            "rgb" => Some(([channel(0)?, channel(1)?, channel(2)?], opacity)),
            // Its lightness is enough to tell it from white or black.
            "hsl" => Some(([channel(2)?; 3], opacity)),
            _ => None,
        };
    }
    let named = parse_named_color(word).map(|(red, green, blue)| (red, green, blue, 1.0));
    let (red, green, blue, opacity) =
        named.or_else(|_| parse_hash_color(word.trim_start_matches('#').as_bytes())).ok()?;
    Some(([red, green, blue].map(f32::from), opacity))
}
