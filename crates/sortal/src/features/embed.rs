use std::ops::Range;

use sortal_core::flags::FEATURES;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Error, Result};

use super::{Dtype, Encoder, Extractor, FeatureChoice, Plan, Style};
use crate::data::Data;
use crate::data::frame::{Column, Frame};
use crate::notice::{Notice, NoticeKind};
use crate::split::Examples;

/// Vectors are written out in full, so a vocabulary keeps only its commonest terms.
const MAX_TERMS: usize = 4096;

/// Turns rows into feature vectors, with no model.
pub struct Embedder<'a> {
    data: &'a Data,
    extractor: Extractor,
    encoder: Encoder,
    /// All rows, if the encoder had to learn from them.
    frame: Option<Frame>,
    names: Vec<String>,
    notices: Vec<Notice>,
}

/// The vectors of some consecutive rows. An unreadable row's is all NaN.
#[non_exhaustive]
pub struct Embedding {
    pub ids: Vec<String>,
    pub vectors: Dense<f32>,
    pub problems: Vec<Error>,
}

impl<'a> Embedder<'a> {
    /// With no `features`, the usual ones: a pretrained network for pictures, and TF-IDF for text.
    pub fn new(data: &'a Data, features: &[FeatureChoice], context: &Context) -> Result<Self> {
        Self::with_dtype(data, features, Dtype::F32, context)
    }

    /// The same, with pretrained transformers in int8 if that is the `dtype`.
    pub fn with_dtype(data: &'a Data, features: &[FeatureChoice], dtype: Dtype, context: &Context) -> Result<Self> {
        sortal_nn::check_device(context.device())?;
        if features.contains(&FeatureChoice::TargetEncoding) {
            return Err(Error::input("target encoding needs labels, and embedding uses none")
                .help(format!("leave it out of {FEATURES}")));
        }
        let mut notices = data.notices.clone();
        let mut extractor = Extractor::choose(data, features, context, &mut notices)?;
        if dtype == Dtype::Int8 {
            extractor.round(dtype, data, context)?;
            extractor.check_rounded(dtype)?;
        }
        let (encoder, frame) = match Encoder::frozen(&extractor.empty_frame()?.all()) {
            Some(encoder) => (encoder, None),
            None => {
                let examples = Examples::unlabelled(data, extractor.extract_training(data, context)?);
                let plan = Plan::new(Style::Scaled, MAX_TERMS);
                let message = "These features were fitted on all rows, so a model tested on some of them looks better than it is.";
                notices.push(Notice::new(NoticeKind::FittedOnAll, message));
                (Encoder::fit_transform(&examples.all_for_training(), plan, context)?.0, Some(examples.frame))
            }
        };
        Ok(Self { names: encoder.names(&extractor.column_names()), data, extractor, encoder, frame, notices })
    }

    pub fn rows(&self) -> usize {
        self.data.rows()
    }

    /// The name of each number in a vector.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// The vectors of all rows in order, a bounded number at a time.
    pub fn batches<'b>(&'b self, context: &'b Context) -> Box<dyn Iterator<Item = Result<Embedding>> + 'b> {
        const BATCH_ROWS: usize = 1024;
        match &self.frame {
            Some(frame) => {
                let batch =
                    move |first: usize| Ok(self.embed(frame, first..frame.rows.min(first + BATCH_ROWS), 0, None));
                Box::new((0..frame.rows).step_by(BATCH_ROWS).map(batch))
            }
            None => Box::new(
                self.extractor
                    .extract_in_batches(self.data, context)
                    .map(|batch| batch.map(|(first, frame)| self.embed_batch(first, frame))),
            ),
        }
    }

    fn embed_batch(&self, rows_before: usize, mut frame: Frame) -> Embedding {
        // One map's vectors need no copy.
        let ready = match &mut frame.columns[..] {
            [Column::Vectors(vectors)] => Some(std::mem::replace(&mut vectors.values, Dense::zeros(0, 0))),
            _ => None,
        };
        self.embed(&frame, 0..frame.rows, rows_before, ready)
    }

    fn embed(&self, frame: &Frame, rows: Range<usize>, rows_before: usize, ready: Option<Dense<f32>>) -> Embedding {
        let rows = Vec::from_iter(rows);
        let mut problems = Vec::new();
        let mut vectors =
            ready.unwrap_or_else(|| self.encoder.transform(&frame.all().select(&rows)).dense_rows(0..rows.len()));
        for (vector, row) in vectors.iter_rows_mut().zip(&rows) {
            if let Some(problem) = frame.unreadable.get(row) {
                vector.fill(f32::NAN);
                problems.push(problem.clone().at(self.data.inputs.place(rows_before + row)));
            }
        }
        Embedding { ids: rows.iter().map(|row| self.data.inputs.id(rows_before + row)).collect(), vectors, problems }
    }
}
