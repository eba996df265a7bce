//! Pieces of messages.

use std::fmt::{self, Write};

/// Shows users' text with its control characters escaped, so that a name or a path cannot
/// drive a terminal or forge a line of a log.
#[derive(Debug)]
pub struct Escaped<T>(pub T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| {
            if drives_terminals(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// Whether a terminal might obey this character, or reorder text for it, instead of showing it.
pub fn drives_terminals(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// "rank 3" or "ranks 1, 4-7", from ascending ranks. A long list is cut short.
pub(crate) fn ranks(ranks: &[usize]) -> String {
    const SHOWN: usize = 16;
    let mut spans = ranks.chunk_by(|a, b| a + 1 == *b).map(|span| match span {
        [first, .., last] => format!("{first}-{last}"),
        _ => span[0].to_string(),
    });
    let shown = spans.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match (ranks.len(), spans.next()) {
        (1, _) => format!("rank {shown}"),
        (_, None) => format!("ranks {shown}"),
        (count, Some(_)) => format!("ranks {shown}, ... ({count} in all)"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_only_what_a_terminal_would_obey() {
        assert_eq!(Escaped("é\x1b[2J\n").to_string(), r"é\u{1b}[2J\n");
    }

    #[test]
    fn folds_ranks_into_spans() {
        assert_eq!(ranks(&[3]), "rank 3");
        assert_eq!(ranks(&[1, 4, 5, 6, 7]), "ranks 1, 4-7");
        let many: Vec<_> = (0..100).step_by(2).collect();
        assert!(ranks(&many).ends_with("30, ... (50 in all)"));
    }
}
