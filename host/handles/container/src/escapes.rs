//! Takes colour codes, and every other terminal escape sequence, out of a stream.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Where in a sequence the stream is. It lasts between frames, as a sequence may be split.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Escapes {
    #[default]
    Text,
    /// After the escape character.
    Begun,
    /// In a short sequence such as `ESC ( B`.
    Short,
    /// After `ESC [`, as in a colour.
    Control,
    /// In a window's title, a link's address or the like.
    String,
}

impl Escapes {
    /// Passes each run of text in `bytes` to `keep`.
    pub(crate) fn strip(&mut self, mut bytes: &[u8], mut keep: impl FnMut(&[u8])) {
        while let Some(&byte) = bytes.first() {
            if *self == Self::Text && byte != ESCAPE {
                let end = memchr::memchr(ESCAPE, bytes).unwrap_or(bytes.len());
                keep(&bytes[..end]);
                bytes = &bytes[end..];
            } else if let Some(next) = self.after(byte) {
                *self = next;
                bytes = &bytes[1..];
            } else {
                *self = Self::Text;
            }
        }
    }

    /// `None` when the byte is text. A line's end always is, so a broken sequence can't swallow the rest.
    fn after(self, byte: u8) -> Option<Self> {
        match (self, byte) {
            (_, ESCAPE) => Some(Self::Begun),
            (_, b'\n') => None,
            (Self::Begun, b'[') => Some(Self::Control),
            (Self::Begun, b']' | b'P' | b'X' | b'^' | b'_') => Some(Self::String),
            (Self::Begun | Self::Short, 0x20..=0x2f) => Some(Self::Short),
            (Self::Begun | Self::Short, 0x30..=0x7e) => Some(Self::Text),
            (Self::Control, 0x20..=0x3f) => Some(Self::Control),
            (Self::Control, 0x40..=0x7e) | (Self::String, BELL) => Some(Self::Text),
            (Self::String, _) => Some(Self::String),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_go_wherever_the_stream_is_split() {
        let coloured = "\x1b[1;31mé\x1b(B\x1b[m \x1b]8;;http://a/\x1b\\b\x1b]0;title\x07\x1b7\x1b[?25l\
                        \x1b]never ended\nc\x1bé\0";
        for size in 1..coloured.len() {
            let mut escapes = Escapes::default();
            let mut text = Vec::new();
            for frame in coloured.as_bytes().chunks(size) {
                escapes.strip(frame, |run| text.extend_from_slice(run));
            }
            assert_eq!(String::from_utf8(text).unwrap(), "é b\ncé\0");
        }
    }
}
