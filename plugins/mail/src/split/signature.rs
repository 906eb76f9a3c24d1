//! Finding a signature: last lines that say only who the sender is.
//!
//! Each word must be part of the sender's name or address, a greeting, a job title or a telephone
//! number. One other word makes the lines text, so that a postscript can never pass for a signature.

use super::{is_blank, is_in};

const MAX_LINES: usize = 16;

const SIGN_OFFS: &str = "best regards|kind regards|warm regards|regards|best|best wishes|all the \
                         best|sincerely|yours sincerely|yours faithfully|cheers|mit freundlichen \
                         grüßen|viele grüße|cordialement|此致|敬礼|祝好|顺祝商祺|顺颂商祺";
const DEVICES: &str = "sent from my iphone|sent from my ipad|sent from my phone|sent from my \
                       galaxy|get outlook for ios|get outlook for \
                       android|发自我的iphone|发自我的ipad|发自我的手机|从我的iphone发送|von meinem \
                       iphone gesendet";
const TELEPHONES: &str = "tel|telephone|phone|mobile|mob|cell|fax|t|m|电话|手机|传真";
const TITLES: &str = "mr|mrs|ms|dr|ceo|cfo|cto|director|manager|head|of|senior|engineer|assistant|\
                      sales|purchasing|finance|marketing|ltd|inc|llc|plc|gmbh|co|email|e-mail|web|\
                      总经理|经理|总监|主管|工程师|销售部|采购部|财务部|邮箱";

pub struct Sender {
    /// The words of their name and address, in lower case.
    words: Vec<String>,
    address: String,
}

/// In lower case, and without the punctuation around it.
fn bare(text: &str) -> String {
    text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
}

pub(super) fn is_delimiter(line: &str) -> bool {
    line.trim_end() == "--"
}

fn is_opening(line: &str) -> bool {
    is_delimiter(line) || is_in(SIGN_OFFS, &bare(line)) || is_in(DEVICES, &bare(line))
}

impl Sender {
    pub fn new(name: &str, address: &str) -> Self {
        let both = format!("{name} {address}").to_lowercase();
        let words = both.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self { words: words.map(String::from).collect(), address: address.to_lowercase() }
    }

    /// The line at which a signature starts, if `lines` end with one.
    pub(super) fn signature_start(&self, lines: &[&str]) -> Option<usize> {
        let last = lines.iter().enumerate().rev().filter(|(_, line)| !is_blank(line));
        let signing = last.take(MAX_LINES).take_while(|(_, line)| self.only_signs(line));
        signing.filter(|(_, line)| is_opening(line)).last().map(|(at, _)| at)
    }

    fn only_signs(&self, line: &str) -> bool {
        let pieces = line.split(|c: char| c.is_whitespace() || ",|:，：、".contains(c));
        let mut in_number = false;
        let mut is_known = |piece: &str| {
            let word = bare(piece);
            let is_digits = word.chars().all(|c| c.is_ascii_digit() || "-()./".contains(c));
            in_number = is_in(TELEPHONES, &word) || (in_number && is_digits);
            let is_rule = piece.chars().all(|c| "-_=*/·•".contains(c));
            in_number || is_rule || is_in(TITLES, &word) || self.is_own(&word)
        };
        is_opening(line) || pieces.into_iter().all(&mut is_known)
    }

    /// Whether `word` is part of their name, or their address or its web site.
    fn is_own(&self, word: &str) -> bool {
        let site = word.rsplit("//").next().unwrap_or_default().trim_start_matches("www.");
        self.words.iter().any(|own| own == word)
            || self.address.split_once('@').is_some_and(|(_, domain)| site == domain)
            || (word == self.address && !word.is_empty())
    }
}
