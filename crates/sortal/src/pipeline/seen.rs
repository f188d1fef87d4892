//! Recognises a model's own training rows, on which any figure is too good.

use sortal_core::{Context, Error, Result};

use super::Model;
use crate::data::Data;
use crate::data::frame::Frame;
use crate::explain::neighbours::Namesake;
use crate::notice::Notice;
use crate::words::{count, grouped};

/// This many rows decide for all that have a training row's place.
const COMPARED: usize = 32;

fn spread(namesakes: &[Namesake]) -> Vec<Namesake> {
    namesakes.iter().copied().step_by(namesakes.len().div_ceil(COMPARED).max(1)).collect()
}

impl Model {
    /// Labelled data, or its test part, without the rows that the model was trained on.
    pub fn unseen(&self, data: Data, context: &Context) -> Result<Data> {
        let mut data = data.into_test_part();
        if !self.knows_every_training_row() {
            return Err(Error::input(
                "the model does not remember all of its training rows, so they cannot be left out",
            )
            .help("leave out --unseen, and give data that it was not trained on"));
        }
        let (rows, noun) = (data.rows(), data.inputs.noun());
        let namesakes = self.namesakes(&data, 0..rows);
        let compared = spread(&namesakes);
        let frame = self.extractor.extract_among(&data, &Vec::from_iter(compared.iter().map(|it| it.row)), context)?;
        if !self.recognises(&frame, &compared) {
            let message = format!(
                "No {noun} was recognised from training, so none was left out. A renamed, reordered or edited copy would not be."
            );
            data.notices.push(Notice::new("none-left-out", message));
            return Ok(data);
        }
        let weights = data.weights.get_or_insert_with(|| vec![1.0; rows]);
        namesakes.iter().for_each(|it| weights[it.row] = 0.0);
        if self.scorable(&data)?.next().is_none() {
            return Err(Error::input(format!("the model was trained on every {noun} here"))
                .at(&data.path)
                .help("give other data, or train with a --test-size above 0"));
        }
        Ok(data)
    }

    /// The rows that have a label and weight.
    pub(super) fn scorable(&self, data: &Data) -> Result<impl Iterator<Item = usize>> {
        let labels = data.labels()?;
        let is_labelled = move |&row: &usize| self.is_multi_label() || !labels.name(row).is_empty();
        Ok((0..data.rows()).filter(|&row| data.has_weight(row)).filter(is_labelled))
    }

    /// A warning if it was trained on some of `rows`.
    pub(super) fn trained_on(&self, data: &Data, frame: &Frame, rows: &[usize]) -> Option<Notice> {
        let namesakes = self.namesakes(data, rows.iter().copied());
        let (least, remedy) = match self.knows_every_training_row() {
            true if namesakes.len() < rows.len() => ("", "Add --unseen to leave them out."),
            true => ("", "Give it other data."),
            false => ("at least ", "Give it other data."),
        };
        let (known, all) = (grouped(namesakes.len()), count(rows.len(), data.inputs.noun()));
        let message =
            format!("The model was trained on {least}{known} of the {all}, so the figures are too good. {remedy}");
        self.recognises(frame, &spread(&namesakes)).then(|| Notice::new("trained-on", message))
    }

    fn knows_every_training_row(&self) -> bool {
        self.fingerprints
            .as_ref()
            .is_some_and(|known| known.examples() + self.summary.rows.reserved >= self.summary.rows.train)
    }

    fn namesakes(&self, data: &Data, rows: impl Iterator<Item = usize>) -> Vec<Namesake> {
        let places = rows.map(|row| (row, data.inputs.locate(row)));
        self.fingerprints.as_ref().map(|known| known.namesakes(places)).unwrap_or_default()
    }

    fn recognises(&self, frame: &Frame, namesakes: &[Namesake]) -> bool {
        let readable: Vec<Namesake> =
            namesakes.iter().copied().filter(|it| !frame.unreadable.contains_key(&it.row)).collect();
        !readable.is_empty()
            && self.fingerprints.as_ref().is_some_and(|known| known.are_same(&self.detector.space, frame, &readable))
    }
}
