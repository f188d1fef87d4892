//! Which features an attack may move, and what such a move means for a table's cells.

use sortal_nn::Bounds;

use super::Encoder;
use super::numbers::Scaler;
use super::part::Part;
use crate::data::frame::{Column, Frame};
use crate::stats::Contrast;

impl Encoder {
    /// For each column of numbers: its place in the frame, its feature, and its scaler.
    fn numbers(&self) -> impl Iterator<Item = (usize, usize, &Scaler)> {
        self.parts.iter().zip(self.spans()).enumerate().filter_map(|(column, (part, span))| match part {
            Part::Scaled(scaler) => Some((column, span.start, scaler)),
            _ => None,
        })
    }

    /// For each feature before any projection. A picture's features are taken to be pixels.
    pub fn bounds(&self) -> Vec<Bounds> {
        let of_part = |part: &Part| vec![matches!(part, Part::Vectors { .. }).then_some([0.0, 1.0]); part.width()];
        let mut bounds: Vec<Bounds> = self.parts.iter().flat_map(of_part).collect();
        for (_, feature, Scaler { mean, scale, bounds: range, .. }) in
            self.numbers().filter(|(.., scaler)| scaler.scale > 0.0)
        {
            bounds[feature] =
                Some(range.map_or([f32::MIN, f32::MAX], |range| range.map(|bound| ((bound - mean) * scale) as f32)));
        }
        bounds
    }

    /// The same for each of some rows, in which a missing value stays a missing value.
    pub fn bounds_of(&self, frame: &Frame, rows: &[usize]) -> Vec<Bounds> {
        let usual = self.bounds();
        let mut bounds = usual.repeat(rows.len());
        for (column, feature, _) in self.numbers() {
            let Column::Numbers(values) = &frame.columns[column] else { continue };
            let missing = rows.iter().enumerate().filter(|&(_, &row)| values[row].is_nan());
            missing.for_each(|(index, _)| bounds[index * usual.len() + feature] = None);
        }
        bounds
    }

    /// Row by row, what each column of numbers must gain for its feature to go from `clean` to `moved`.
    pub fn number_changes(&self, clean: &[f32], moved: &[f32]) -> Vec<f64> {
        let (numbers, width): (Vec<_>, usize) = (self.numbers().collect(), self.column_widths().sum());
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
        let (projection, mut layer) = (self.projection.as_ref()?, [Vec::new(), Vec::new()]);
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
