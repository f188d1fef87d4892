//! Cuts text into terms, in any script.

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::FeatureChoice;
use crate::data::cell::{folded, is_missing};
use crate::data::concealed::hash;
use crate::data::frame::{TermCounts, Tokens};

/// No stored model may ask for longer terms.
const MAX_NGRAM: usize = 16;

/// What terms are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Analyzer {
    /// By Unicode's rules.
    Words,
    /// Those between spaces, the spaces included.
    Characters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TermWeights {
    Tfidf,
    Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokenizer {
    pub analyzer: Analyzer,
    /// The fewest and the most words or characters in a term.
    ngram_range: [usize; 2],
    /// How much of a text is read.
    max_characters: Option<usize>,
    weights: TermWeights,
}

impl Tokenizer {
    pub const WORDS_AND_PAIRS: Self =
        Self { analyzer: Analyzer::Words, ngram_range: [1, 2], max_characters: None, weights: TermWeights::Tfidf };
    /// Long texts have words enough; more of their character n-grams would only cost memory.
    pub const CHARACTERS: Self = Self {
        analyzer: Analyzer::Characters,
        ngram_range: [2, 5],
        max_characters: Some(5000),
        weights: TermWeights::Tfidf,
    };
    pub const WORD_COUNTS: Self =
        Self { analyzer: Analyzer::Words, ngram_range: [1, 1], max_characters: None, weights: TermWeights::Counts };

    /// The features that it belongs to.
    pub fn choice(self) -> FeatureChoice {
        match self.weights {
            TermWeights::Tfidf => FeatureChoice::Tfidf,
            TermWeights::Counts => FeatureChoice::Counts,
        }
    }

    pub fn is_sound(self) -> bool {
        let [fewest, most] = self.ngram_range;
        1 <= fewest && fewest <= most && most <= MAX_NGRAM
    }

    /// The terms of each of `rows` texts.
    pub fn count<'a>(self, rows: usize, text: impl Fn(usize) -> Cow<'a, str> + Sync) -> TermCounts {
        const BLOCK_ROWS: usize = 1024;
        let mut counts = TermCounts::new(self.weights == TermWeights::Counts, self.analyzer == Analyzer::Words);
        for first in (0..rows).step_by(BLOCK_ROWS) {
            let cut = |row: usize| self.cut(Some(&*text(row)).filter(|text| !is_missing(text)).unwrap_or_default());
            let block: Vec<Tokens> = (first..rows.min(first + BLOCK_ROWS)).into_par_iter().map(cut).collect();
            block.iter().for_each(|tokens| counts.push_row(tokens));
        }
        counts
    }

    pub fn cut(self, text: &str) -> Tokens {
        let folded = folded(text);
        let end = self.max_characters.and_then(|most| folded.char_indices().nth(most));
        let source = &folded[..end.map_or(folded.len(), |(end, _)| end)];
        let [fewest, most] = self.ngram_range;
        let mut text = String::new();
        let mut spans = Vec::new();
        let mut add =
            |text: &str, start: usize, end: usize| spans.push((hash(&text[start..end]), start as u32..end as u32));
        // Where each word so far begins, or each character of the present word.
        let mut starts = Vec::new();
        match self.analyzer {
            Analyzer::Characters => {
                for word in source.split_whitespace() {
                    let start = text.len();
                    text.extend([" ", word, " "]);
                    starts.clear();
                    starts.extend(text[start..].char_indices().map(|(offset, _)| start + offset).chain([text.len()]));
                    for len in fewest..=most {
                        starts.windows(len + 1).for_each(|run| add(&text, run[0], run[len]));
                    }
                }
            }
            Analyzer::Words => {
                for word in source.unicode_words() {
                    starts.push(text.len());
                    text.push_str(word);
                    for len in fewest..=most.min(starts.len()) {
                        add(&text, starts[starts.len() - len], text.len());
                    }
                    text.push(' ');
                }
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
        assert_eq!(terms(Tokenizer::WORDS_AND_PAIRS, "I can't!"), ["can't", "i", "i can't"]);
        assert_eq!(terms(Tokenizer::WORDS_AND_PAIRS, "हिन्दी भाषा"), ["भाषा", "हिन्दी", "हिन्दी भाषा"]);
        assert_eq!(terms(Tokenizer::WORDS_AND_PAIRS, "中文"), ["中", "中 文", "文"]);
        assert_eq!(terms(Tokenizer::CHARACTERS, "E\u{301}"), [" é", " é ", "é "]);
    }

    #[test]
    fn the_stored_settings_decide_the_terms() {
        let tokenizer = Tokenizer { ngram_range: [2, 3], max_characters: Some(7), ..Tokenizer::WORDS_AND_PAIRS };
        assert_eq!(terms(tokenizer, "a b c d e"), ["a b", "a b c", "b c", "b c d", "c d"]);
    }
}
