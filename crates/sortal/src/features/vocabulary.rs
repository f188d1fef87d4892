//! Terms as features: sublinear TF-IDF at unit length, with scikit-learn's formula.

use std::cmp::Reverse;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use super::Entries;
use crate::data::concealed::{self, Subjects};
use crate::data::frame::TermCounts;
use crate::split::Targets;

/// From this many rows on, a term seen only once is noise.
const MANY_ROWS: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Vocabulary {
    /// UTF-8, each term followed by a line feed. Rare ones are concealed.
    terms: Tensor<u8>,
    /// Absent where the features are plain counts.
    idf: Option<Tensor<f32>>,
    #[serde(skip)]
    places: OnceLock<(usize, HashMap<u64, u32>)>,
}

impl Vocabulary {
    /// Keeps at most `limit` terms, those in the most rows first.
    pub fn fit(counts: &TermCounts, rows: &[usize], Targets { weights, groups, .. }: &Targets, limit: usize) -> Self {
        let mut seen = vec![(0usize, 0.0); counts.distinct()];
        let mut subjects = Subjects::new(counts.distinct());
        for ((&row, weight), &group) in rows.iter().zip(weights).zip(groups) {
            for &(code, _) in counts.row(row) {
                subjects.add(code as usize, group);
                let (rows, total) = &mut seen[code as usize];
                (*rows, *total) = (*rows + 1, *total + weight);
            }
        }
        let fewest = if rows.len() >= MANY_ROWS && !counts.stay_counts { 2 } else { 1 };
        let mut kept: Vec<usize> = (0..seen.len()).filter(|&code| seen[code].0 >= fewest).collect();
        kept.sort_unstable_by_key(|&code| (Reverse(seen[code].0), counts.hash(code)));
        kept.truncate(limit);
        let total: f64 = weights.iter().sum();
        let idf = |&code: &usize| (((1.0 + total) / (1.0 + seen[code].1)).ln() + 1.0) as f32;
        let line = |&code: &usize| concealed::stored(counts.text(code), subjects.of(code)) + "\n";
        Self {
            terms: kept.iter().map(line).collect::<String>().into_bytes().into(),
            idf: (!counts.stay_counts).then(|| kept.iter().map(idf).collect::<Vec<f32>>().into()),
            places: OnceLock::new(),
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &str> {
        str::from_utf8(&self.terms).unwrap_or_default().split_terminator('\n')
    }

    fn places(&self) -> &(usize, HashMap<u64, u32>) {
        self.places.get_or_init(|| (self.terms().count(), self.terms().map(concealed::key).zip(0..).collect()))
    }

    pub fn width(&self) -> usize {
        self.places().0
    }

    pub fn is_sound(&self) -> bool {
        self.idf.as_ref().is_none_or(|idf| idf.len() == self.width())
    }

    pub fn place(&self, hash: u64) -> Option<u32> {
        self.places().1.get(&hash).copied()
    }

    /// The place of each term of `counts`, if it has one.
    pub fn places_of(&self, counts: &TermCounts) -> Vec<Option<u32>> {
        (0..counts.distinct()).map(|code| self.place(counts.hash(code))).collect()
    }

    /// From one row's codes and counts, and the [places](Self::places_of) of the codes.
    pub fn encode(&self, terms: &[(u32, u32)], places: &[Option<u32>], entries: &mut Entries) {
        let start = entries.len();
        entries.extend(terms.iter().filter_map(|&(code, count)| Some((places[code as usize]? as usize, count as f32))));
        let Some(idf) = &self.idf else { return };
        let entries = &mut entries[start..];
        for (place, value) in &mut *entries {
            *value = idf[*place] * if *value > 1.0 { 1.0 + value.ln() } else { 1.0 };
        }
        let length = entries.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        entries.iter_mut().for_each(|(_, value)| *value /= length);
    }
}
