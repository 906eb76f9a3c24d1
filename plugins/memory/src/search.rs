//! Which notes match a query, and how well.

use unicode_normalization::UnicodeNormalization;

use crate::notes::Note;

/// Whether its script is written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}')
}

/// In lower case, and with no accents on Latin letters.
fn fold(text: &str) -> String {
    text.to_lowercase().nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc().collect()
}

/// Without its usual English ending.
fn stem(word: &str) -> String {
    let endings =
        [("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""), ("e", "")];
    let stems = endings
        .iter()
        .filter_map(|(ending, put)| Some(word.strip_suffix(ending)?.to_owned() + put));
    stems.into_iter().find(|stem| stem.len() > 2).unwrap_or_else(|| word.into())
}

fn runs(text: &str) -> Vec<String> {
    let letters: Vec<_> = text.chars().collect();
    let words = letters.split(|c| !c.is_alphanumeric());
    words
        .flat_map(|word| word.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)))
        .map(String::from_iter)
        .collect()
}

/// Stems, and each pair of characters where there are no words.
fn terms(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in runs(&fold(query)) {
        let letters: Vec<_> = word.chars().collect();
        if is_unspaced(letters[0]) && letters.len() > 2 {
            terms.extend(letters.windows(2).map(String::from_iter));
        } else {
            terms.push(stem(&word));
        }
    }
    terms.sort();
    terms.dedup();
    terms
}

/// A stem must start with the term, and a short one must be it, so that `in` doesn't find `invoice`.
fn has(stems: &[String], term: &str) -> bool {
    stems.iter().any(|stem| match term.len() {
        _ if term.starts_with(is_unspaced) => stem.contains(term),
        ..=3 => stem == term,
        _ => stem.starts_with(term),
    })
}

/// Rare terms count for more. Among equals, the most used comes first, and then the latest.
pub fn rank(notes: Vec<Note>, query: Option<&str>) -> Vec<Note> {
    let texts: Vec<_> = notes
        .iter()
        .map(|note| {
            let text = note.tags.iter().fold(note.text.clone(), |text, tag| text + " " + tag);
            runs(&fold(&text)).iter().map(|word| stem(word)).collect::<Vec<_>>()
        })
        .collect();
    let mut scores = vec![0.0; notes.len()];
    for term in terms(query.unwrap_or_default()) {
        let having: Vec<_> = (0..notes.len()).filter(|note| has(&texts[*note], &term)).collect();
        having.iter().for_each(|note| {
            scores[*note] += (1.0 + notes.len() as f64 / having.len() as f64).ln()
        });
    }
    let mut scored: Vec<(f64, _)> = scores
        .into_iter()
        .zip(notes)
        .filter(|(score, _)| query.is_none() || *score > 0.0)
        .collect();
    scored.sort_by(|(one, a), (other, b)| {
        other.total_cmp(one).then((b.uses, b.last_used).cmp(&(a.uses, a.last_used)))
    });
    scored.into_iter().map(|(_, note)| note).collect()
}
