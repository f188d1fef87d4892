//! Augmentation for models that are fitted on features: variants of each training picture become
//! rows of their own, which only fitting sees, and only together with their source.

use rand::RngExt;
use sortal_core::{Result, Unit};

use super::Trainer;
use crate::data::Data;
use crate::data::augmentation::{row_rng, variant};
use crate::data::split::Examples;
use crate::features::Extractor;

impl Trainer {
    pub(super) fn add_variants(
        &self,
        data: &Data,
        classes: &[String],
        extractor: &Extractor,
        parts: &mut [Examples],
    ) -> Result<()> {
        let Some(images) = extractor.images(data).filter(|_| !self.augmentations.is_empty()) else { return Ok(()) };
        let sources = self.split(data, parts, classes, true)?.training.rows().to_vec();
        // Few pictures gain most, and cost least.
        let each = (8000 / sources.len()).clamp(1, 4);
        let rows: Vec<usize> = sources.iter().flat_map(|&row| std::iter::repeat_n(row, each)).collect();
        let (seed, task) = (
            self.context.rng("variants").random(),
            self.context.task("Augmenting pictures", rows.len() as u64, Unit::Items),
        );
        let picture = |index: usize| {
            Ok(variant(images.raster(rows[index])?, &self.augmentations, &mut row_rng(seed, index)).into_picture())
        };
        images.extend(&mut parts[0].frame, &rows, picture, &task, &self.context)?;
        parts[0].note_variants(&rows);
        Ok(())
    }
}
