//! A space of modest width in which the distance between rows says how alike they are.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::encoder::Unseen;
use super::transform::Transform;
use super::{Blocks, Encoder, Plan, Style};
use crate::data::frame::{Column, Frame};
use crate::data::view::{ColumnView, View};
use crate::split::{Rows, Training};

/// Wider features are folded to this width by the hashing trick, which keeps distances roughly.
const MAX_WIDTH: usize = 1024;
const FOLDED_WIDTH: usize = 512;
const PLAN: Plan = Plan { blocks: Blocks::LastLayer, ..Plan::new(Style::Timeless, 20_000) };

#[derive(Clone, Serialize, Deserialize)]
pub struct Space(Encoder);

impl Space {
    /// Returns the space with the points of the rows that it was fitted on.
    pub fn fit(training: &Rows<Training>, context: &Context) -> Result<(Self, Dense<f32>)> {
        let (encoder, x) = Encoder::fit_transform(training, PLAN, context)?;
        Ok((Self(encoder), folded(x)))
    }

    /// One of the terms alone, if the rows are texts that have an encoder too. It knows which words training had.
    pub fn of_words(training: &Rows<Training>, context: &Context) -> Option<Self> {
        let view = training.view();
        let is_text = view.columns().all(|it| it.column.embeds_texts() || matches!(it.column, Column::Terms(_)));
        let plan = Plan { blocks: Blocks::Terms, ..PLAN };
        let fit = |column: ColumnView| match column.column {
            Column::Terms(terms) if terms.are_words => Transform::fit(column, training, plan, context),
            _ => Transform::Unused,
        };
        let has_both = is_text && view.columns().any(|it| it.column.embeds_texts());
        let encoder = has_both.then(|| Encoder { transforms: view.columns().map(fit).collect(), projection: None });
        encoder.filter(|encoder| encoder.terms() > 0).map(Self)
    }

    /// The points of rows in a space of their own, which lacks the frame's columns `left_out`.
    pub fn points_without(rows: &Rows<Training>, left_out: &[usize], context: &Context) -> Dense<f32> {
        let view = rows.view();
        let fit = |(index, column)| {
            if left_out.contains(&index) { Transform::Unused } else { Transform::fit(column, rows, PLAN, context) }
        };
        let encoder = Encoder { transforms: view.columns().enumerate().map(fit).collect(), projection: None };
        if encoder.width() == 0 { Dense::zeros(rows.count(), 1) } else { folded(encoder.transform(&view)) }
    }

    pub fn width(&self) -> usize {
        if self.0.width() > MAX_WIDTH { FOLDED_WIDTH } else { self.0.width() }
    }

    /// For each column, its common categories.
    pub fn categories(&self) -> Vec<Vec<&str>> {
        self.0
            .transforms
            .iter()
            .map(|transform| if let Transform::OneHot(levels) = transform { levels.common() } else { Vec::new() })
            .collect()
    }

    /// The standard deviation of a column of numbers; 0 for any other.
    pub fn deviation(&self, column: usize) -> f64 {
        match &self.0.transforms[column] {
            Transform::Scaled(scaler) if scaler.scale > 0.0 => scaler.scale.recip(),
            _ => 0.0,
        }
    }

    pub fn check(&self, frame: &Frame) -> Result<()> {
        self.0.check(frame)
    }

    pub fn points(&self, view: &View) -> Dense<f32> {
        folded(self.0.transform(view))
    }

    /// What each row has that the space has no place for.
    pub fn unseen(&self, view: &View) -> Vec<Unseen> {
        self.0.unseen(view)
    }
}

fn folded(x: Matrix) -> Dense<f32> {
    if x.cols() <= MAX_WIDTH {
        return if let Matrix::Dense(dense) = x { dense } else { x.dense_rows(0..x.rows()) };
    }
    let hashes = (0..x.cols() as u64).map(|col| xxh3_64(&col.to_le_bytes()));
    let places: Vec<(usize, f32)> =
        hashes.map(|hash| (hash as usize % FOLDED_WIDTH, if hash >> 63 == 0 { 1.0 } else { -1.0 })).collect();
    let mut points = Dense::zeros(x.rows(), FOLDED_WIDTH);
    for (row, point) in points.iter_rows_mut().enumerate() {
        x.for_each_entry(row, |col, value| point[places[col].0] += places[col].1 * value);
    }
    points
}
