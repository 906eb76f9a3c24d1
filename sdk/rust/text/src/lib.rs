//! Text as it really arrives.
//!
//! [`decode`] reads bytes whose label may be missing or wrong, [`header`] reads mail headers,
//! and [`time`] reads the times that callers write.
//! Nothing here does any I/O, so the host and plugins share it.
//!
//! ```
//! assert_eq!(haft_text::decode(b"\xd6\xd0\xce\xc4", Some("us-ascii")), "中文");
//! assert_eq!(haft_text::header::text(b"=?utf-8?Q?caf=C3?= =?utf-8?Q?=A9?=", None), "café");
//! ```

mod charset;
pub mod header;
#[cfg(feature = "office")]
pub mod office;
pub mod time;
pub mod transfer;

pub use self::charset::{decode, detect, is_doubtful, is_odd_control, is_unsupported};

/// For a CSV cell: with an apostrophe in front, if a spreadsheet would run it as a formula.
pub fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// With line feeds for line ends, and without what a person wouldn't see.
pub fn clean(text: &str) -> String {
    let unseen = |c| header::is_invisible(c) || (c.is_control() && c != '\n' && c != '\t');
    text.replace("\r\n", "\n").replace('\r', "\n").replace(unseen, "")
}

/// How many letters and digits `text` has. This is the measure of hidden text that was left out.
pub fn count_letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).count()
}
