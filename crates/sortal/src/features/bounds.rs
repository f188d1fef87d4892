//! Perturbation bounds: which features an attack may move, and what such a move means for a table's cells.

use sortal_nn::Bounds;

use super::Encoder;
use super::numbers::Scaler;
use super::transform::Transform;
use crate::data::frame::Column;
use crate::data::view::{ColumnView, View};
use crate::stats::Contrast;

impl Encoder {
    /// For each column of numbers: its place in the frame, its feature, and its scaler.
    fn numbers(&self) -> impl Iterator<Item = (usize, usize, &Scaler)> {
        self.transforms.iter().zip(self.spans()).enumerate().filter_map(|(column, (transform, span))| match transform {
            Transform::Scaled(scaler) => Some((column, span.start, scaler)),
            _ => None,
        })
    }

    /// For each feature before any projection. Only columns of numbers may move.
    pub fn bounds(&self) -> Vec<Bounds> {
        let mut bounds = vec![None; self.column_widths().sum()];
        for (_, feature, Scaler { mean, scale, bounds: range, .. }) in
            self.numbers().filter(|(.., scaler)| scaler.scale > 0.0)
        {
            bounds[feature] =
                Some(range.map_or([f32::MIN, f32::MAX], |range| range.map(|bound| ((bound - mean) * scale) as f32)));
        }
        bounds
    }

    /// The same for each of some rows, in which a missing value stays missing.
    pub fn bounds_of(&self, view: &View) -> Vec<Bounds> {
        let usual = self.bounds();
        let mut bounds = usual.repeat(view.count());
        for (column, feature, _) in self.numbers() {
            let Some(ColumnView { column: Column::Numbers(values), rows }) = view.column(column) else { continue };
            let missing = rows.iter().enumerate().filter(|&(_, &row)| values[row].is_nan());
            missing.for_each(|(index, _)| bounds[index * usual.len() + feature] = None);
        }
        bounds
    }

    /// Row by row, what each column of numbers must gain for its feature to go from `clean` to `moved`.
    pub fn number_changes(&self, clean: &[f32], moved: &[f32]) -> Vec<f64> {
        let numbers: Vec<_> = self.numbers().collect();
        let width: usize = self.column_widths().sum();
        let change = |first: usize, &(_, feature, scaler): &(usize, usize, &Scaler)| match f64::from(
            moved[first + feature] - clean[first + feature],
        ) {
            0.0 => 0.0,
            change => change / scaler.scale,
        };
        (0..clean.len())
            .step_by(width)
            .flat_map(|first| numbers.iter().map(move |number| change(first, number)))
            .collect()
    }

    /// The weights and biases of a dense layer that does what its projection does.
    pub fn projection_layer(&self) -> Option<[Vec<f32>; 2]> {
        let projection = self.projection.as_ref()?;
        let mut layer = [Vec::new(), Vec::new()];
        for output in 0..projection.outputs() {
            let unit = (0..projection.outputs()).map(|other| f64::from(other == output)).collect();
            let Contrast { weights, intercept, .. } =
                projection.pulled_back(&Contrast { weights: unit, intercept: 0.0, errors: None });
            layer[0].extend(weights.iter().map(|&weight| weight as f32));
            layer[1].push(intercept as f32);
        }
        Some(layer)
    }
}
