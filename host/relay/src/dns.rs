//! Just enough DNS to give each name an address on loopback.

use std::net::Ipv4Addr;

const HEADER_BYTES: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const NO_SUCH_NAME: u8 = 3;

pub struct Query<'a> {
    pub name: String,
    /// The packet up to the end of its first question.
    asked: &'a [u8],
}

impl<'a> Query<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let mut labels = Vec::new();
        let mut at = HEADER_BYTES;
        while let length @ 1.. = usize::from(*packet.get(at)?) {
            labels.push(str::from_utf8(packet.get(at + 1..at + 1 + length)?).ok()?);
            at += 1 + length;
        }
        Some(Self { name: labels.join(".").to_ascii_lowercase(), asked: packet.get(..at + 5)? })
    }

    /// `None` says that there is no such name. A name has no records but its IPv4 address.
    pub fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let code = if address.is_some() { 0 } else { NO_SUCH_NAME };
        let address = address.filter(|_| self.asked[self.asked.len() - 4..].starts_with(&TYPE_A));
        let mut packet = self.asked.to_vec();
        let flags_and_counts = [0x81, 0x80 | code, 0, 1, 0, address.is_some().into(), 0, 0, 0, 0];
        packet[2..HEADER_BYTES].copy_from_slice(&flags_and_counts);
        if let Some(address) = address {
            // The question's name, type A, class IN, a minute to live, and four bytes.
            packet.extend([0xc0, HEADER_BYTES as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
            packet.extend(address.octets());
        }
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASKED: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x03API\x04test\0\0\x01\0\x01";

    #[test]
    fn an_answer_repeats_its_question_and_ends_with_the_address() {
        let query = Query::parse(ASKED).unwrap();
        assert_eq!(query.name, "api.test");
        let answer = query.answer(Some(Ipv4Addr::new(127, 1, 0, 2)));
        assert!(answer.starts_with(b"\x12\x34\x81\x80\0\x01\0\x01\0\0\0\0\x03API"));
        assert!(answer.ends_with(&[0, 4, 127, 1, 0, 2]));
        assert_eq!(query.answer(None)[3..8], [0x83, 0, 1, 0, 0]);
    }

    #[test]
    fn mutated_queries_are_dropped_or_answered_under_their_own_id() {
        haft_random::fuzz(2000, &[ASKED], |packet| {
            if let Some(query) = Query::parse(packet) {
                assert_eq!(query.answer(Some(Ipv4Addr::LOCALHOST))[..2], packet[..2]);
            }
        });
    }
}
