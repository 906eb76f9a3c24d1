//! The text of an RTF document, which is also how Outlook keeps a message's text in winmail.dat.

use std::mem::take;

use crate::mime::Body;

/// Groups that hold no text for a reader.
const NOT_TEXT: [&str; 8] =
    ["fonttbl", "colortbl", "stylesheet", "info", "pict", "objdata", "fldinst", "listtable"];

/// What holds inside one pair of braces.
#[derive(Clone, Copy, Default)]
struct Group {
    is_skipped: bool,
    is_hidden: bool,
    is_struck: bool,
    /// Whether this very group opened a square bracket, which its end closes.
    is_aside: bool,
    /// How many characters follow each `\u`, for readers that lack Unicode.
    stand_ins: Option<usize>,
}

#[derive(Default)]
struct Reader {
    body: Body,
    group: Group,
    outer: Vec<Group>,
    charset: Option<&'static str>,
    /// Text that isn't written yet. A character may take several bytes, or two units of UTF-16.
    bytes: Vec<u8>,
    units: Vec<u16>,
    stand_ins_due: usize,
    /// Whether `\*` came last, which lets a reader skip a group that it doesn't know.
    is_optional: bool,
}

pub fn read(mut source: &[u8]) -> Body {
    let mut reader = Reader::default();
    while let Some(&byte) = source.split_off_first() {
        match byte {
            b'{' => {
                reader.flush();
                reader.outer.push(reader.group);
                reader.group.is_aside = false;
            }
            b'}' => {
                reader.flush();
                if reader.group.is_aside {
                    reader.body.text.push(']');
                }
                reader.group = reader.outer.pop().unwrap_or_default();
            }
            b'\\' => reader.control(&mut source),
            b'\r' | b'\n' | 0 => {}
            byte => reader.byte(byte),
        }
    }
    reader.flush();
    reader.body.text = haft_text::clean(&reader.body.text);
    reader.body
}

/// Takes the bytes at the start of `source` for which `wanted` holds.
fn take_while<'a>(source: &mut &'a [u8], wanted: fn(&u8) -> bool) -> &'a str {
    let length = source.iter().take_while(|byte| wanted(byte)).count();
    source.split_off(..length).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
}

impl Reader {
    /// Reads what follows a backslash.
    fn control(&mut self, source: &mut &[u8]) {
        let word = take_while(source, u8::is_ascii_alphabetic);
        if word.is_empty() {
            return self.symbol(source);
        }
        let is_negative = matches!(source, [b'-', b'0'..=b'9', ..]);
        *source = &source[usize::from(is_negative)..];
        let digits = take_while(source, u8::is_ascii_digit).parse::<i32>().ok();
        let number = digits.map(|number| if is_negative { -number } else { number });
        *source = source.strip_prefix(b" ").unwrap_or(source);
        if word == "u" {
            self.flush_bytes();
            self.units.extend(number.map(|unit| unit as u16));
            self.stand_ins_due = self.group.stand_ins.unwrap_or(1);
            return;
        }
        self.flush();
        let is_optional = take(&mut self.is_optional);
        match word {
            "ansicpg" => {
                let encoding = number.and_then(|page| codepage::to_encoding(page as u16));
                self.charset = encoding.map(|encoding| encoding.name());
            }
            "uc" => self.group.stand_ins = number.and_then(|count| count.try_into().ok()),
            "bin" => *source = source.get(number.unwrap_or(0) as usize..).unwrap_or_default(),
            "v" => self.group.is_hidden = number != Some(0),
            "strike" | "deleted" => self.group.is_struck = number != Some(0),
            "plain" => self.group = Group { is_hidden: false, is_struck: false, ..self.group },
            "par" | "line" | "row" | "sect" | "page" => self.write("\n"),
            "tab" | "cell" => self.write("\t"),
            "emdash" | "endash" | "bullet" => self.write("-"),
            "lquote" | "rquote" => self.write("'"),
            "ldblquote" | "rdblquote" => self.write("\""),
            "annotation" => self.start_aside("Comment"),
            "footnote" => self.start_aside("Footnote"),
            "header" | "headerl" | "headerr" | "headerf" => self.start_aside("Header"),
            "footer" | "footerl" | "footerr" | "footerf" => self.start_aside("Footer"),
            "shptxt" => self.start_aside("Text box"),
            // A text box lies inside this.
            "shpinst" => {}
            "sp" | "shprslt" => self.group.is_skipped = true,
            word => {
                let is_picture = matches!(word, "pict" | "shppict" | "object");
                self.body.pictures += usize::from(is_picture && !self.group.is_skipped);
                self.group.is_skipped |= is_optional || NOT_TEXT.contains(&word);
            }
        }
    }

    /// Sets the rest of this group off from the sentence that it stands in.
    fn start_aside(&mut self, title: &str) {
        if !self.group.is_skipped && !self.group.is_aside {
            self.body.text += &format!(" [{title}: ");
            self.group.is_aside = true;
        }
    }

    fn symbol(&mut self, source: &mut &[u8]) {
        match source.split_off_first() {
            Some(b'\'') => {
                let digits = source.split_off(..2).and_then(|digits| str::from_utf8(digits).ok());
                if let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                    self.byte(byte);
                }
            }
            Some(b'*') => self.is_optional = true,
            Some(b'~') => self.byte(b' '),
            Some(b'_') => self.byte(b'-'),
            Some(b'\r' | b'\n') => self.byte(b'\n'),
            Some(&byte @ (b'\\' | b'{' | b'}')) => self.byte(byte),
            _ => {}
        }
    }

    fn byte(&mut self, byte: u8) {
        if self.stand_ins_due > 0 {
            self.stand_ins_due -= 1;
        } else if !self.group.is_skipped {
            self.flush_units();
            self.bytes.push(byte);
        }
    }

    fn flush(&mut self) {
        self.flush_bytes();
        self.flush_units();
        self.stand_ins_due = 0;
    }

    fn flush_bytes(&mut self) {
        if !self.bytes.is_empty() {
            let text = haft_text::decode(&take(&mut self.bytes), self.charset);
            self.write(&text);
        }
    }

    fn flush_units(&mut self) {
        if !self.units.is_empty() {
            let text = String::from_utf16_lossy(&take(&mut self.units));
            self.write(&text);
        }
    }

    fn write(&mut self, text: &str) {
        match self.group {
            Group { is_skipped: true, .. } => {}
            Group { is_hidden: true, .. } => self.body.hidden += haft_text::count_letters(text),
            Group { is_struck: true, .. } if !text.trim().is_empty() => {
                self.body.text += &format!("~~{text}~~")
            }
            _ => self.body.text += text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_words_that_a_reader_sees() {
        let body = read(
            br"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}{\*\generator x;}Caf\'e9 \{1\}\par
            {\strike 100}80\cell\u21457?\u31080?\uc0\u-10179\u-8704 {\v secret}{\pict 00ff}}",
        );
        assert_eq!(body.text.replace("    ", ""), "Café {1}\n~~100~~80\t发票😀");
        assert_eq!([body.hidden, body.pictures], [6, 1]);
        let asides = read(br"{\rtf1 Pay 90{\footnote 1 {\b day} late} EUR{\*\annotation 5}0}");
        assert_eq!(asides.text, "Pay 90 [Footnote: 1 day late] EUR [Comment: 5]0");
    }
}
