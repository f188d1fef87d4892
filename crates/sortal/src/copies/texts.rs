//! Lightly edited texts. They share most of their terms, and most of their rare ones: texts that only
//! say the same, or fill in one template, share common terms. Candidates come from MinHash (Broder, 1997).

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use sortal_core::parallel;

use super::Row;
use crate::data::frame::{Column, mix};

/// A term is rare if no more texts than this have it.
const RARE: u32 = 50;
const MIN_SHARED_RARE: usize = 5;
const ALIKE: f64 = 0.5;
/// Enough where a quarter of the texts have a copy.
const FAIRLY_ALIKE: f64 = 0.3;
/// Pairs that share a third of their terms meet in one of these with a chance of 90%.
const BANDS: u64 = 20;

/// The hashes of a row's words and pairs of words, in order.
struct Terms {
    all: Vec<u64>,
    rare: Vec<u64>,
}

fn shared(a: &[u64], b: &[u64]) -> usize {
    let [mut in_a, mut in_b, mut shared] = [0; 3];
    while in_a < a.len() && in_b < b.len() {
        let order = a[in_a].cmp(&b[in_b]);
        shared += usize::from(order == Ordering::Equal);
        in_a += usize::from(order != Ordering::Greater);
        in_b += usize::from(order != Ordering::Less);
    }
    shared
}

/// Jaccard's index, except that the terms of an addition count half.
fn likeness(a: &[u64], b: &[u64]) -> f64 {
    let shared = shared(a, b) as f64;
    let [shorter, longer] = [a.len().min(b.len()), a.len().max(b.len())].map(|len| len as f64);
    shared / (2.0 * shorter - shared + (longer - shorter) / 2.0)
}

pub fn pairs(rows: &[Row]) -> Vec<(usize, usize)> {
    let Some(columns) = rows.first().map(|row| &row.frame.columns) else { return Vec::new() };
    let of_kind =
        |is_meant: fn(&Column) -> bool| Vec::from_iter((0..columns.len()).filter(|&at| is_meant(&columns[at])));
    let texts = of_kind(|column| column.words().is_some());
    let others = of_kind(|column| !matches!(column, Column::Terms(_)) && !column.embeds_texts());
    if texts.is_empty() {
        return Vec::new();
    }
    let terms = terms(rows, &texts);
    let likeness = |(a, b): (usize, usize)| {
        let has_equal_cells = || others.iter().all(|&column| rows[a].cell_hash(column) == rows[b].cell_hash(column));
        let [own, other] = [&terms[a], &terms[b]];
        // A short text, such as an address, says little beside other cells.
        let is_telling =
            shared(&own.rare, &other.rare) >= MIN_SHARED_RARE && (own.all.len() >= 30 || has_equal_cells());
        let likeness = is_telling.then(|| likeness(&own.rare, &other.rare).min(likeness(&own.all, &other.all)))?;
        (likeness >= FAIRLY_ALIKE).then_some((likeness, a, b))
    };
    let in_band = |band: u64| {
        let least = |rare: &[u64], seed: u64| {
            let factor = mix(band, seed) | 1;
            rare.iter().map(|hash| hash.wrapping_mul(factor)).min().unwrap_or(0)
        };
        let mut latest: HashMap<[u64; 2], usize> = HashMap::default();
        let telling = terms.iter().enumerate().filter(|(_, terms)| terms.rare.len() >= MIN_SHARED_RARE);
        let candidates = telling
            .filter_map(|(row, own)| Some((latest.insert([0, 1].map(|seed| least(&own.rare, seed)), row)?, row)));
        candidates.filter_map(likeness).collect::<Vec<_>>()
    };
    let found = parallel::map(0..BANDS, in_band).concat();
    let copied: HashSet<usize> = found.iter().filter(|pair| pair.0 >= ALIKE).flat_map(|&(_, a, b)| [a, b]).collect();
    let least = if 4 * copied.len() >= rows.len() { FAIRLY_ALIKE } else { ALIKE };
    found.into_iter().filter(|pair| pair.0 >= least).map(|(_, a, b)| (a, b)).collect()
}

fn terms(rows: &[Row], texts: &[usize]) -> Vec<Terms> {
    let of_row = |row: &Row| {
        let mut all = Vec::new();
        for &column in texts {
            if let Some(terms) = row.column(column).words() {
                all.extend(terms.row(row.row).iter().map(|&(code, _)| terms.hash(code as usize)));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    };
    let all = parallel::map(rows, of_row);
    let mut texts_with: HashMap<u64, u32> = HashMap::default();
    all.iter().flatten().for_each(|&hash| *texts_with.entry(hash).or_default() += 1);
    let most = RARE.min(rows.len() as u32 / 10).max(4);
    parallel::map(all, |all| Terms { rare: all.iter().copied().filter(|hash| texts_with[hash] <= most).collect(), all })
}
