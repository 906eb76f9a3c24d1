//! What Haft and its relay say to each other, on the relay's stdin and stdout.
//!
//! A container with `hosts` has no network. It shares its loopback with a second container, in which
//! the relay answers name lookups and accepts connections. The relay decides nothing: it passes each
//! connection on to Haft as a numbered *channel*, and Haft either connects or refuses.
//!
//! ```
//! use haft_relay::{Header, Kind, frame};
//!
//! let bytes = frame(Kind::Open, 1, b"api.example:443");
//! let header = Header::parse(*bytes.first_chunk().unwrap()).unwrap();
//! assert_eq!((header.kind, header.channel, header.length), (Kind::Open, 1, 15));
//! ```

/// The most data in one frame.
pub const MAX_DATA: usize = 32 << 10;

/// How many frames of one channel's data may be on their way. So a slow channel holds up no other.
pub const WINDOW: usize = 8;

/// For one container, at once.
pub const MAX_CHANNELS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The relay is listening.
    Ready,
    /// The relay says that a program tried `NAME:PORT`, where nothing listens.
    Missed,
    /// The relay asks to connect to `NAME:PORT`. Haft answers with a window of `Credit`s or a `Close`.
    Open,
    Data,
    /// The other side may send one more `Data`.
    Credit,
    /// No more data comes in this direction.
    End,
    Close,
}

/// The start of a frame. Its data follows.
pub struct Header {
    pub kind: Kind,
    pub channel: u32,
    pub length: usize,
}

impl Header {
    pub const BYTES: usize = 7;

    pub fn parse([kind, a, b, c, d, high, low]: [u8; Self::BYTES]) -> Option<Self> {
        use Kind::*;
        Some(Self {
            kind: *[Ready, Missed, Open, Data, Credit, End, Close].get(usize::from(kind))?,
            channel: u32::from_be_bytes([a, b, c, d]),
            length: u16::from_be_bytes([high, low]).into(),
        })
    }
}

/// `data` has at most [`MAX_DATA`] bytes.
pub fn frame(kind: Kind, channel: u32, data: &[u8]) -> Vec<u8> {
    let length = data.len() as u16;
    [&[kind as u8], &channel.to_be_bytes()[..], &length.to_be_bytes(), data].concat()
}
