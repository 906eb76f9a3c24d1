//! A command, built so that no text in it can become syntax.

/// Each piece but the last waits for the server's go-ahead.
pub(super) struct Command {
    pub pieces: Vec<Vec<u8>>,
}

impl Command {
    /// `words` are Haft's own.
    pub(super) fn new(words: impl AsRef<str>) -> Self {
        Self { pieces: vec![words.as_ref().into()] }
    }

    pub(super) fn words(self, words: impl AsRef<str>) -> Self {
        self.push(b" ").push(words.as_ref().as_bytes())
    }

    /// Anyone's text.
    pub(super) fn string(self, text: &str) -> Self {
        if !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return self.literal(text.replace('\0', "").as_bytes());
        }
        self.words(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
    }

    pub(super) fn literal(self, bytes: &[u8]) -> Self {
        self.words(format!("{{{}}}", bytes.len())).then(bytes)
    }

    /// What to send once the server asks for more.
    pub(super) fn then(mut self, bytes: &[u8]) -> Self {
        self.pieces.push(bytes.into());
        self
    }

    pub(super) fn followed_by(self, other: &Self) -> Self {
        let start = self.push(b" ").push(&other.pieces[0]);
        other.pieces[1..].iter().fold(start, |all, piece| all.then(piece))
    }

    pub(super) fn is_ascii(&self) -> bool {
        self.pieces.iter().all(|piece| piece.is_ascii())
    }

    fn push(mut self, bytes: &[u8]) -> Self {
        if let Some(piece) = self.pieces.last_mut() {
            piece.extend(bytes);
        }
        self
    }
}

/// Ascending numbers as `1:3,7`.
pub(super) fn set(uids: &[u64]) -> String {
    let runs = uids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
