//! Cuts text into terms, in any script.

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

use super::FeatureChoice;
use crate::data::cell::{folded, is_missing};
use crate::data::frame::{TermCounts, Tokens};

/// Long texts have words enough; their character n-grams would only cost memory.
const MAX_CHARACTERS: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tokenizer {
    /// Words by Unicode's rules, and pairs of neighbouring words.
    WordsAndPairs,
    /// Runs of 2 to 5 characters between spaces, the spaces included.
    Characters,
    /// Words alone, whose counts are the features.
    Words,
}

pub fn hash(term: &str) -> u64 {
    xxh3_64(term.as_bytes())
}

impl Tokenizer {
    /// The features that it belongs to.
    pub fn choice(self) -> FeatureChoice {
        if self == Self::Words { FeatureChoice::Counts } else { FeatureChoice::Tfidf }
    }

    /// The terms of each of `rows` texts.
    pub fn count<'a>(self, rows: usize, text: impl Fn(usize) -> Cow<'a, str> + Sync) -> TermCounts {
        const BLOCK_ROWS: usize = 1024;
        let mut counts = TermCounts::new(self == Self::Words, self != Self::Characters);
        for first in (0..rows).step_by(BLOCK_ROWS) {
            let cut = |row: usize| self.cut(Some(&*text(row)).filter(|text| !is_missing(text)).unwrap_or_default());
            let block: Vec<Tokens> = (first..rows.min(first + BLOCK_ROWS)).into_par_iter().map(cut).collect();
            block.iter().for_each(|tokens| counts.push_row(tokens));
        }
        counts
    }

    pub fn cut(self, text: &str) -> Tokens {
        let (source, mut text, mut spans) = (folded(text), String::new(), Vec::new());
        let mut add =
            |text: &str, start: usize, end: usize| spans.push((hash(&text[start..end]), start as u32..end as u32));
        if self == Self::Characters {
            let end = source.char_indices().nth(MAX_CHARACTERS).map_or(source.len(), |(end, _)| end);
            let mut bounds = Vec::new();
            for word in source[..end].split_whitespace() {
                let start = text.len();
                text.extend([" ", word, " "]);
                bounds.clear();
                bounds.extend(text[start..].char_indices().map(|(offset, _)| start + offset).chain([text.len()]));
                (2..=5).flat_map(|len| bounds.windows(len + 1)).for_each(|run| add(&text, run[0], run[run.len() - 1]));
            }
        } else {
            let mut previous = None;
            for word in source.unicode_words() {
                let start = text.len();
                text.push_str(word);
                add(&text, start, text.len());
                if let Some(previous) = previous.replace(start).filter(|_| self == Self::WordsAndPairs) {
                    add(&text, previous, text.len());
                }
                text.push(' ');
            }
        }
        spans.sort_unstable_by_key(|(hash, _)| *hash);
        Tokens { text, spans }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(tokenizer: Tokenizer, text: &str) -> Vec<String> {
        let Tokens { text, spans } = tokenizer.cut(text);
        let mut terms: Vec<String> =
            spans.iter().map(|(_, span)| text[span.start as usize..span.end as usize].into()).collect();
        terms.sort();
        terms
    }

    #[test]
    fn words_survive_in_every_script() {
        assert_eq!(terms(Tokenizer::WordsAndPairs, "I can't!"), ["can't", "i", "i can't"]);
        assert_eq!(terms(Tokenizer::WordsAndPairs, "हिन्दी भाषा"), ["भाषा", "हिन्दी", "हिन्दी भाषा"]);
        assert_eq!(terms(Tokenizer::WordsAndPairs, "中文"), ["中", "中 文", "文"]);
        assert_eq!(terms(Tokenizer::Characters, "E\u{301}"), [" é", " é ", "é "]);
    }
}
