//! From letters placed on a page to lines of text.

use hayro::kurbo::{Affine, Point, Vec2};

use super::columns::{Cell, Columns};

/// Letters that follow one another, in the order in which the page draws them.
struct Run {
    text: String,
    start: Point,
    /// Where its last letter starts, and where it ends.
    last: Point,
    end: Point,
    /// One em along the line.
    em: Vec2,
}

#[derive(Default)]
pub struct Layout {
    runs: Vec<Run>,
    letters: usize,
    /// Those of them that the font gives no meaning.
    unknown: usize,
}

fn is_wide(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ff60}')
}

/// What goes between two pieces of text that are `gap` ems apart.
fn separator(before: &str, gap: f64, after: &str) -> &'static str {
    let spaced = before.ends_with(' ') || after.starts_with(' ');
    match gap {
        1.5.. => "\t",
        _ if before.ends_with(is_wide) && after.starts_with(is_wide) && gap < 0.9 => "",
        0.15.. if !spaced => " ",
        _ => "",
    }
}

impl Layout {
    /// `place` takes the glyph's own space, of 1,000 units to the em, to the page.
    pub fn add(&mut self, text: Option<String>, place: Affine, advance: Option<f32>) {
        let meaningless = |c: char| {
            (c.is_control() && !c.is_whitespace())
                || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fffd}'..='\u{ffff}')
        };
        // Word draws its bullets and ticks from a symbol font, whose codes lie in the private area.
        let is_symbol =
            |text: &str| matches!(text, "\u{f0b7}" | "\u{f0a7}" | "\u{f0d8}" | "\u{f0fc}");
        let text = match text {
            Some(text) if is_symbol(&text) => "•".into(),
            Some(text) if !text.contains(meaningless) => unligate(text),
            _ => {
                self.unknown += 1;
                "\u{fffd}".into()
            }
        };
        self.letters += 1;

        let at = place * Point::ORIGIN;
        let along = place * Point::new(1000.0, 0.0) - at;
        let up = place * Point::new(0.0, 1000.0) - at;
        let em = along * (up.length() / along.length().max(1e-9));
        let ems = advance
            .filter(|advance| *advance > 0.0)
            .map_or(if text.starts_with(is_wide) { 1.0 } else { 0.5 }, |advance| {
                f64::from(advance) / 1000.0
            });
        let end = at + along * ems;
        if let Some(run) = self.runs.last_mut() {
            let size = run.em.length_squared().max(1e-9);
            let gap = (at - run.end).dot(run.em) / size;
            let drift = (at - run.end).cross(run.em) / size;
            // Bold is often faked by drawing each letter again.
            if run.text.ends_with(&text) && (at - run.last).length_squared() < size / 100.0 {
                return;
            }
            let is_raised = drift > 0.15 && em.length_squared() < size * 0.75;
            if drift.abs() < 0.3 && !is_raised && (-0.6..1.5).contains(&gap) {
                run.text += separator(&run.text, gap, &text);
                run.text += &text;
                run.last = at;
                run.end = end;
                return;
            }
        }
        self.runs.push(Run { text, start: at, last: at, end, em });
    }

    /// `None` if it would be garbled. The odd unknown sign, such as a tick box, is marked with U+FFFD.
    pub fn text(self) -> Option<String> {
        if self.unknown * 50 > self.letters
            || self.runs.iter().any(|run| run.text.contains("\u{fffd}\u{fffd}"))
        {
            return None;
        }
        let drawn = self.runs.into_iter().filter(|run| !run.text.trim().is_empty());
        let (mut level, turned): (Vec<_>, Vec<_>) =
            drawn.partition(|run| run.em.x > run.em.y.abs() * 10.0);
        // A form is drawn first and filled in after, so only their places tie a value to its label.
        level.sort_by(|a, b| a.start.y.total_cmp(&b.start.y));
        let mut lines = Vec::new();
        let mut columns = Columns::default();
        let mut rest = &mut level[..];
        while let Some(top) = rest.first().map(|run| (run.start.y, run.em.x)) {
            let count = rest
                .iter()
                .take_while(|run| run.start.y - top.0 <= top.1.min(run.em.x) / 2.0)
                .count();
            let (line, below) = rest.split_at_mut(count.max(1));
            lines.push(columns.line(cells(line)));
            rest = below;
        }
        lines.extend(turned.into_iter().map(|run| run.text));
        Some(lines.join("\n")).filter(|text| !is_garbled(text))
    }
}

/// Joins the runs of one line, apart from where a wide gap lies between them.
fn cells(line: &mut [Run]) -> Vec<Cell> {
    line.sort_by(|a, b| a.start.x.total_cmp(&b.start.x));
    let cell = |run: &Run| Cell { text: run.text.clone(), left: run.start.x, right: run.end.x };
    let mut cells = vec![cell(&line[0])];
    for pair in line.windows(2) {
        let [before, run] = pair else { continue };
        if run.text == before.text && (run.start - before.start).length() <= run.em.x / 5.0 {
            continue;
        }
        let gap = (run.start.x - before.end.x) / run.em.x;
        let is_raised =
            run.em.x < before.em.x * 0.87 && before.start.y - run.start.y > before.em.x * 0.15;
        let between = match separator(&before.text, gap, &run.text) {
            _ if gap < -0.6 => " ",
            "" if is_raised => "^",
            between => between,
        };
        match cells.last_mut().filter(|_| between != "\t") {
            Some(last) => {
                last.text += between;
                last.text += &run.text;
                last.right = run.end.x;
            }
            None => cells.push(cell(run)),
        }
    }
    cells
}

fn unligate(text: String) -> String {
    let ligatures = [
        ("\u{fb00}", "ff"),
        ("\u{fb01}", "fi"),
        ("\u{fb02}", "fl"),
        ("\u{fb03}", "ffi"),
        ("\u{fb04}", "ffl"),
    ];
    let plain =
        ligatures.iter().find(|(ligature, _)| *ligature == text).map(|(_, letters)| *letters);
    plain.or(text.starts_with(char::is_whitespace).then_some(" ")).map_or(text, String::from)
}

/// Some old programs write GBK bytes under a font that claims to be Western, so 发票 reads "·¢Æ±".
fn is_garbled(text: &str) -> bool {
    let is_high = |c: &char| ('\u{a1}'..='\u{ff}').contains(c);
    let chars: Vec<char> = text.chars().collect();
    // A row of dots is a leader, and a row of small letters may be a word.
    chars.windows(4).any(|four| {
        four.iter().all(is_high)
            && four.iter().any(|c| *c != four[0])
            && four.iter().any(|c| !c.is_lowercase())
    })
}
