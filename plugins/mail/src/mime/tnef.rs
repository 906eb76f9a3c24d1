//! winmail.dat, in which Outlook packs a message's files and its formatted text (MS-OXTNEF).
//!
//! It is a row of attributes. Two of them hold a list of MAPI properties, which are newer and say more.

use haft_text::header::one_line;

use super::Body;
use crate::extract::rtf;

const SIGNATURE: &[u8] = b"\x78\x9f\x3e\x22";

// Attributes.
const BODY: u16 = 0x800c;
const FILE_DATA: u16 = 0x800f;
const FILE_TITLE: u16 = 0x8010;
const FILE_START: u16 = 0x9002;
const MESSAGE_PROPERTIES: u16 = 0x9003;
const FILE_PROPERTIES: u16 = 0x9005;
const CODE_PAGE: u16 = 0x9007;

// Properties.
const PLAIN_BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const FILE_CONTENT: u16 = 0x3701;
const LONG_NAME: u16 = 0x3707;

// Types of property.
const OBJECT: u16 = 0x0d;
const UTF_16: u16 = 0x1f;
const SEVERAL: u16 = 0x1000;

#[derive(Default)]
pub(super) struct Packed {
    /// Each file's name and bytes.
    pub files: Vec<(String, Vec<u8>)>,
    pub body: Body,
    /// If so, the rest is what came before the damage.
    pub is_damaged: bool,
    charset: Option<&'static str>,
}

struct Property<'a> {
    id: u16,
    kind: u16,
    value: &'a [u8],
}

/// The bytes that are still to be read.
struct Input<'a>(&'a [u8]);

pub fn is_tnef(bytes: &[u8]) -> bool {
    bytes.starts_with(SIGNATURE)
}

pub(super) fn read(bytes: &[u8]) -> Packed {
    let mut packed = Packed::default();
    // A key of two bytes follows the signature.
    let mut input = Input(bytes.get(SIGNATURE.len() + 2..).unwrap_or_default());
    // Some servers add a line end.
    while input.0.len() > 2 && !packed.is_damaged {
        packed.is_damaged = packed.add_attribute(&mut input).is_none();
    }
    packed
}

impl Packed {
    fn add_attribute(&mut self, input: &mut Input<'_>) -> Option<()> {
        let _level = input.take(1)?;
        let id = input.short()?;
        let _kind = input.short()?;
        let length = input.long()?;
        let data = input.take(length)?;
        let _checksum = input.short()?;
        match id {
            CODE_PAGE => {
                self.charset = codepage::to_encoding(Input(data).short()?).map(|found| found.name())
            }
            BODY => self.offer_text(Body::plain(self.string(data, 0).as_bytes(), None)),
            FILE_START => self.files.push(("attachment".into(), Vec::new())),
            FILE_TITLE => self.name_file(data, 0)?,
            FILE_DATA => self.files.last_mut()?.1 = data.into(),
            MESSAGE_PROPERTIES | FILE_PROPERTIES => {
                let mut list = Input(data);
                for _ in 0..list.long()? {
                    self.add_property(&list.property()?)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_property(&mut self, property: &Property<'_>) -> Option<()> {
        let Property { id, kind, value } = *property;
        match id {
            PLAIN_BODY => self.offer_text(Body::plain(self.string(value, kind).as_bytes(), None)),
            HTML_BODY if kind == UTF_16 => {
                self.offer_text(Body::html(self.string(value, kind).as_bytes(), None))
            }
            HTML_BODY => self.offer_text(Body::html(value, None)),
            RTF_BODY => self.offer_text(rtf::read(&decompress(value)?)),
            LONG_NAME => self.name_file(value, kind)?,
            // An object, such as an attached message, starts with 16 bytes that say what it is.
            FILE_CONTENT if kind == OBJECT => self.files.last_mut()?.1 = value.get(16..)?.into(),
            FILE_CONTENT => self.files.last_mut()?.1 = value.into(),
            _ => {}
        }
        Some(())
    }

    /// The text may be there in several forms. The longest is kept.
    fn offer_text(&mut self, body: Body) {
        if body.text.trim().len() >= self.body.text.trim().len() {
            self.body = body;
        }
    }

    fn name_file(&mut self, name: &[u8], kind: u16) -> Option<()> {
        let name = one_line(&self.string(name, kind));
        if !name.is_empty() {
            self.files.last_mut()?.0 = name;
        }
        Some(())
    }

    fn string(&self, bytes: &[u8], kind: u16) -> String {
        let text = match kind {
            UTF_16 => haft_text::decode(&[b"\xff\xfe", bytes].concat(), None),
            _ => haft_text::decode(bytes.strip_suffix(b"\0").unwrap_or(bytes), self.charset),
        };
        text.trim_end_matches('\0').into()
    }
}

fn decompress(value: &[u8]) -> Option<Vec<u8>> {
    const HEADER_BYTES: usize = 16;
    let rest = value.get(HEADER_BYTES..)?;
    if value[8..].starts_with(b"MELA") {
        return Some(rest.into());
    }
    // The library sets aside as much memory as the header asks for. No RTF shrinks to less than a ninth.
    if Input(&value[4..]).long()? / 9 > value.len() {
        return None;
    }
    // Each of its characters stands for one byte.
    Some(compressed_rtf::decompress_rtf(value).ok()?.chars().map(|c| c as u8).collect())
}

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn short(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(self.take(2)?.try_into().ok()?))
    }

    fn long(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?) as usize)
    }

    /// A length, that many bytes, and padding up to a multiple of four.
    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.long()?;
        let bytes = self.take(length)?;
        self.take((length.next_multiple_of(4) - length).min(self.0.len()))?;
        Some(bytes)
    }

    /// Of a property with several values, this has the last.
    fn property(&mut self) -> Option<Property<'a>> {
        let kind = self.short()?;
        let id = self.short()?;
        // From here on a property has a name: a GUID, and then a number or a string.
        if id >= 0x8000 {
            self.take(16)?;
            match self.long()? {
                0 => self.take(4)?,
                _ => self.sized()?,
            };
        }
        let width = match kind & !SEVERAL {
            0x01..=0x04 | 0x0a | 0x0b => Some(4),
            0x05..=0x07 | 0x14 | 0x40 => Some(8),
            0x48 => Some(16),
            OBJECT | 0x1e | UTF_16 | 0x102 => None,
            _ => return None,
        };
        let count = if width.is_none() || kind & SEVERAL != 0 { self.long()? } else { 1 };
        let mut value = &[][..];
        for _ in 0..count {
            value = match width {
                Some(width) => self.take(width)?,
                None => self.sized()?,
            };
        }
        Some(Property { id, kind, value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attribute(id: u16, data: &[u8]) -> Vec<u8> {
        let length = (data.len() as u32).to_le_bytes();
        [&[2][..], &id.to_le_bytes(), &[6, 0], &length, data, &[0, 0]].concat()
    }

    /// A list of a named number, which is passed over, and then this property.
    fn properties(kind: u16, id: u16, value: &[u8]) -> Vec<u8> {
        let named = [&[3, 0, 0, 0x80][..], &[7; 16], &[0; 4], &[1; 4], &[2; 4]].concat();
        let tag = [kind.to_le_bytes(), id.to_le_bytes()].concat();
        let length = (value.len() as u32).to_le_bytes();
        let padding = vec![0; value.len().next_multiple_of(4) - value.len()];
        [&[2, 0, 0, 0][..], &named, &tag, &[1, 0, 0, 0], &length, value, &padding].concat()
    }

    fn sample() -> Vec<u8> {
        let text = compressed_rtf::compress_rtf(r"{\rtf1\ansicpg936 Pay \'b7\'a2\'c6\'b1\par}");
        let name: Vec<_> = "十二月.csv\0".encode_utf16().flat_map(u16::to_le_bytes).collect();
        [
            [SIGNATURE, b"\x01\0"].concat(),
            attribute(MESSAGE_PROPERTIES, &properties(0x102, RTF_BODY, &text.unwrap())),
            attribute(FILE_START, &[0; 14]),
            attribute(FILE_TITLE, b"~1.CSV\0"),
            attribute(FILE_DATA, b"a,1"),
            attribute(FILE_PROPERTIES, &properties(UTF_16, LONG_NAME, &name)),
        ]
        .concat()
    }

    #[test]
    fn it_gives_the_text_and_each_file_by_its_long_name() {
        let packed = read(&sample());
        assert_eq!(packed.files, [("十二月.csv".into(), b"a,1".into())]);
        assert_eq!(packed.body.text.trim(), "Pay 发票");
        assert!(!packed.is_damaged);
    }

    #[test]
    fn a_cut_file_is_damaged_and_a_mutated_one_gives_no_more_than_it_has() {
        let whole = sample();
        assert!(read(&whole[..whole.len() - 9]).is_damaged);
        haft_random::fuzz(3000, &[&whole[..]], |bytes| {
            let unpacked: usize = read(bytes).files.iter().map(|(_, file)| file.len()).sum();
            assert!(unpacked <= bytes.len());
        });
    }
}
