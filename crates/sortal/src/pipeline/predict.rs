use serde::Serialize;
use sortal_core::{Context, Error, Result};

use super::Model;
use crate::data::Data;
use crate::data::frame::Frame;

/// Whether a prediction can be acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    Unreadable,
    Ok,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::Ok => "ok",
        }
    }
}

/// What the model says of one input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// The file's path as given, the row's number from 1, or the value of the id column.
    pub id: String,
    /// The decision of least expected cost. Several labels are joined by `|`.
    pub label: Option<String>,
    /// The probability of `label`; with several labels, of the least certain yes or no.
    pub confidence: Option<f64>,
    pub status: Status,
    /// One per class, in the order of [`Model::classes`]; empty if the input is unreadable.
    pub probabilities: Vec<f64>,
    /// Why the input is unreadable.
    pub problem: Option<Error>,
}

impl Model {
    /// One prediction for each row of `data`, in order.
    pub fn predict(&self, data: &Data, context: &Context) -> Result<Vec<Prediction>> {
        Ok(self.predict_in_batches(data, context).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same, a bounded number of pictures at a time.
    pub fn predict_in_batches<'a>(
        &'a self,
        data: &'a Data,
        context: &'a Context,
    ) -> impl Iterator<Item = Result<Vec<Prediction>>> + 'a {
        self.extractor
            .extract_in_batches(data, context)
            .map(|batch| batch.map(|(first, frame)| self.predict_frame(data, first, &frame)))
    }

    fn predict_frame(&self, data: &Data, first: usize, frame: &Frame) -> Vec<Prediction> {
        let probabilities = self.probabilities(frame, &(0..frame.rows).collect::<Vec<_>>());
        let predict = |row: usize| {
            let id = data.inputs.id(first + row);
            if let Some(problem) = frame.unreadable.get(&row) {
                let problem = Some(problem.clone().at(data.inputs.place(first + row)));
                return Prediction {
                    id,
                    label: None,
                    confidence: None,
                    status: Status::Unreadable,
                    probabilities: Vec::new(),
                    problem,
                };
            }
            let heads = || probabilities.iter().map(|head| head.row(row));
            let decisions: Vec<usize> =
                self.heads.iter().zip(heads()).map(|(head, probabilities)| head.policy.decide(probabilities)).collect();
            Prediction {
                id,
                confidence: heads()
                    .zip(&decisions)
                    .map(|(probabilities, &decision)| probabilities[decision])
                    .min_by(f64::total_cmp),
                label: Some(self.label(decisions.into_iter())),
                status: Status::Ok,
                probabilities: heads()
                    .flat_map(|probabilities| &probabilities[self.is_multi_label().into()..])
                    .copied()
                    .collect(),
                problem: None,
            }
        };
        (0..frame.rows).map(predict).collect()
    }
}
