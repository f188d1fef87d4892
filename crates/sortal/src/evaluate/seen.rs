//! Recognises a model's own training rows, on which any figure is too good.

use sortal_core::flags::{TEST_SIZE, UNSEEN};
use sortal_core::{Context, Error, Result};

use crate::data::Data;
use crate::data::view::{Origin, View};
use crate::explain::neighbours::{Fingerprints, Namesake};
use crate::features::Space;
use crate::notice::{Notice, NoticeKind};
use crate::predict::Predictor;
use crate::split::{RowCounts, Rows};
use crate::words::{count, grouped};

/// This many rows decide for all that have a training row's place.
const COMPARED: usize = 32;

/// What a model remembers of the rows that it was trained on.
pub struct TrainingRows<'a> {
    pub fingerprints: Option<&'a Fingerprints>,
    pub space: &'a Space,
    pub counts: RowCounts,
}

fn spread(namesakes: &[Namesake]) -> Vec<Namesake> {
    namesakes.iter().copied().step_by(namesakes.len().div_ceil(COMPARED).max(1)).collect()
}

/// The rows that have a label and weight.
pub fn scorable(data: &Data, is_multi_label: bool) -> Result<Vec<usize>> {
    let labels = data.labels()?;
    Ok((0..data.rows())
        .filter(|&row| data.has_weight(row) && (is_multi_label || !labels.name(row).is_empty()))
        .collect())
}

impl TrainingRows<'_> {
    /// Labelled data, or its test part, without them.
    pub fn leave_out(&self, predictor: &Predictor, data: Data, context: &Context) -> Result<Data> {
        let mut data = data.into_test_part();
        if !self.are_all_known() {
            let error =
                Error::input("the model does not remember all of its training rows, so they cannot be left out");
            return Err(error.help(format!("leave out {UNSEEN}, and give data that it was not trained on")));
        }
        let rows = data.rows();
        let noun = data.inputs.noun();
        let namesakes = self.namesakes(&data.all());
        let compared = spread(&namesakes);
        let origin = data.all().select(&Vec::from_iter(compared.iter().map(|it| it.position)));
        let frame = predictor.extractor.extract_among(&origin, context)?;
        if !self.are_recognised(&frame.all(), &compared) {
            let message = format!(
                "No {noun} was recognised from training, so none was left out. A renamed, reordered or edited copy would not be."
            );
            data.notices.push(Notice::new(NoticeKind::NoneLeftOut, message));
            return Ok(data);
        }
        let weights = data.weights.get_or_insert_with(|| vec![1.0; rows]);
        namesakes.iter().for_each(|it| weights[it.position] = 0.0);
        if scorable(&data, predictor.is_multi_label())?.is_empty() {
            return Err(Error::input(format!("the model was trained on every {noun} here"))
                .at(&data.path)
                .help(format!("give other data, or train with a {TEST_SIZE} above 0")));
        }
        Ok(data)
    }

    /// A warning if some of `rows` are among them.
    pub fn notice<Role>(&self, rows: &Rows<Role>) -> Option<Notice> {
        let namesakes = self.namesakes(&rows.origin());
        if !self.are_recognised(&rows.view(), &spread(&namesakes)) {
            return None;
        }
        let least = if self.are_all_known() { "" } else { "at least " };
        let known = grouped(namesakes.len());
        let all = count(rows.count(), rows.origin().data().inputs.noun());
        let finding = format!("The model was trained on {least}{known} of the {all}, so the figures are too good.");
        let message = if self.are_all_known() && namesakes.len() < rows.count() {
            format!("{finding} Add {UNSEEN} to leave them out.")
        } else {
            format!("{finding} Give it other data.")
        };
        Some(Notice::new(NoticeKind::TrainedOn, message))
    }

    fn are_all_known(&self) -> bool {
        self.fingerprints.is_some_and(|known| known.examples() + self.counts.reserved >= self.counts.train)
    }

    fn namesakes(&self, origin: &Origin) -> Vec<Namesake> {
        let places = (0..origin.count()).map(|position| origin.locate(position));
        self.fingerprints.map(|known| known.namesakes(places)).unwrap_or_default()
    }

    fn are_recognised(&self, view: &View, namesakes: &[Namesake]) -> bool {
        let readable: Vec<Namesake> = namesakes.iter().copied().filter(|it| view.is_readable(it.position)).collect();
        !readable.is_empty() && self.fingerprints.is_some_and(|known| known.are_same(self.space, view, &readable))
    }
}
