//! Which notes match a query, and how well.

use crate::notes::Note;

/// Whether its script is written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}')
}

/// Words without their usual English endings, and each pair of characters where there are no words.
fn terms(query: &str) -> Vec<String> {
    let (letters, mut terms) = (query.to_lowercase().chars().collect::<Vec<_>>(), Vec::new());
    for run in letters
        .split(|c| !c.is_alphanumeric())
        .flat_map(|word| word.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)))
    {
        let word: String = run.iter().collect();
        if is_unspaced(run[0]) && run.len() > 2 {
            terms.extend(run.windows(2).map(String::from_iter));
        } else {
            let stems =
                ["ing", "ed", "es", "s"].into_iter().filter_map(|ending| word.strip_suffix(ending));
            terms.push(stems.into_iter().find(|stem| stem.len() > 3).unwrap_or(&word).into());
        }
    }
    terms.sort();
    terms.dedup();
    terms
}

/// A word must start with the term, and a short one must be it, so that `in` doesn't find `invoice`.
fn has(text: &str, term: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() || is_unspaced(c));
    text.match_indices(term).any(|(at, _)| {
        term.starts_with(is_unspaced)
            || (is_edge(text[..at].chars().next_back())
                && (term.len() > 3 || is_edge(text[at + term.len()..].chars().next())))
    })
}

/// Rare terms count for more. Among equals, the most used comes first, and then the latest.
pub fn rank(notes: Vec<Note>, query: Option<&str>) -> Vec<Note> {
    let texts: Vec<_> = notes
        .iter()
        .map(|note| {
            note.tags.iter().fold(note.text.clone(), |text, tag| text + " " + tag).to_lowercase()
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
