//! A pretrained text encoder at work on a column of texts.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::{Context, Result, Task, Unit, memory, parallel};
use sortal_nn::{Source, TextEncoder};
use xxhash_rust::xxh3::xxh3_64;

use super::Dtype;
use super::cache::Cache;
use crate::data::cell::is_missing;
use crate::data::vectors::{Texts, Vectors};

/// Texts whose tokens are held at a time.
const BLOCK_ROWS: usize = 2048;
/// Enough tokens to reuse each weight, and few enough that their activations stay in cache.
const BATCH_TOKENS: usize = 170;
/// Fewer texts are embedded sooner than the cache is opened.
const CACHED_FROM: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct TextMap {
    pub name: String,
    pub encoder: TextEncoder,
}

type Windows = Vec<Vec<u32>>;

impl TextMap {
    pub fn load(source: &Source, context: &Context) -> Result<Self> {
        Ok(Self { name: source.name(), encoder: source.load_text_encoder(context)? })
    }

    /// A mark for a missing value is no text.
    pub fn windows(&self, text: &str) -> Windows {
        self.encoder.windows(if is_missing(text) { "" } else { text })
    }

    /// Takes the encoder in int8 if `dtype` asks for that with these texts.
    pub fn round<'a>(
        &mut self,
        dtype: Dtype,
        rows: usize,
        text: impl Fn(usize) -> Cow<'a, str> + Sync,
        context: &Context,
    ) {
        if dtype == Dtype::F32 || self.encoder.is_quantised() {
            return;
        }
        let rounded = self.encoder.quantised();
        let vectors = |row: usize| {
            let windows = self.windows(&text(row));
            Some([&self.encoder, &rounded].map(|encoder| encoder.embed(&[&windows]).swap_remove(0)))
        };
        if dtype.rounds(rows, vectors, context) {
            self.encoder = rounded;
        }
    }

    /// Zeros for so many rows. Fails if the encoder is not sound.
    pub fn empty_column(&self, rows: usize) -> Result<Vectors> {
        let width = self.encoder.outputs()?;
        memory::check((rows * width * size_of::<f32>()) as u64)?;
        let texts = Some(Texts { hashes: vec![0; rows], words: None });
        Ok(Vectors { texts, ..Vectors::zeros(rows, width, self.encoder.readouts()) })
    }

    /// A column of `all` rows, of which only the given ones are embedded.
    pub fn column<'a>(
        &self,
        all: usize,
        rows: &[usize],
        text: impl Fn(usize) -> Cow<'a, str> + Sync,
        context: &Context,
    ) -> Result<Vectors> {
        let mut column = self.empty_column(all)?;
        let width = column.middle + column.width();
        let is_cached = rows.len() >= CACHED_FROM && Cache::can_hold(rows.len(), width);
        let cache = is_cached.then(|| Cache::open(self.encoder.network(), context)).flatten();
        let task = if rows.len() >= CACHED_FROM {
            context.task("Reading texts", rows.len() as u64, Unit::Items)
        } else {
            Task::default()
        };
        let mut hashes = vec![0; all];
        let mut first_with: HashMap<u64, usize> = HashMap::default();
        for block in rows.chunks(BLOCK_ROWS) {
            let mut fresh = Vec::new();
            for (&row, windows) in block.iter().zip(parallel::map(block, |&row| self.windows(&text(row)))) {
                let has_tokens = windows[0].len() > 2;
                hashes[row] = if has_tokens { xxh3_64(bytemuck::cast_slice(&windows.concat())) } else { 0 };
                if *first_with.entry(hashes[row]).or_insert(row) == row {
                    fresh.push((row, windows));
                }
            }
            let batches = batches(&fresh);
            let embed = |batch: &&[(usize, Windows)]| {
                context.check()?;
                task.advance(batch.len() as u64);
                Ok(self.embed(batch, cache.as_ref(), width))
            };
            let vectors = parallel::try_map(&batches, embed)?.into_iter().flatten();
            fresh.iter().zip(vectors).for_each(|((row, _), own)| column.values.row_mut(*row).copy_from_slice(&own));
            for &row in block {
                let first = first_with[&hashes[row]];
                column.values.values_mut().copy_within(first * width..(first + 1) * width, row * width);
            }
            task.advance((block.len() - fresh.len()) as u64);
        }
        Ok(Vectors { texts: Some(Texts { hashes, words: None }), ..column })
    }

    fn embed(&self, batch: &[(usize, Windows)], cache: Option<&Cache>, width: usize) -> Vec<Vec<f32>> {
        let key = |cache: &Cache, windows: &Windows| cache.key(&windows.concat());
        let known = |(_, windows): &(usize, Windows)| cache.and_then(|cache| cache.get(key(cache, windows), width));
        let mut vectors = Vec::from_iter(batch.iter().map(known));
        let missing = Vec::from_iter((0..batch.len()).filter(|&place| vectors[place].is_none()));
        if !missing.is_empty() {
            let texts = Vec::from_iter(missing.iter().map(|&place| &batch[place].1[..]));
            for (&place, vector) in missing.iter().zip(self.encoder.embed(&texts)) {
                if let Some(cache) = cache {
                    cache.put(key(cache, &batch[place].1), &vector);
                }
                vectors[place] = Some(vector);
            }
        }
        vectors.into_iter().flatten().collect()
    }
}

/// Runs of texts with about [`BATCH_TOKENS`] tokens each.
fn batches(mut texts: &[(usize, Windows)]) -> Vec<&[(usize, Windows)]> {
    let mut batches = Vec::new();
    while !texts.is_empty() {
        let mut tokens = 0;
        let fills = |(_, windows): &(usize, Windows)| {
            tokens += windows.iter().map(Vec::len).sum::<usize>();
            tokens >= BATCH_TOKENS
        };
        let len = texts.iter().position(fills).map_or(texts.len(), |last| last + 1);
        batches.extend(texts.split_off(..len));
    }
    batches
}
