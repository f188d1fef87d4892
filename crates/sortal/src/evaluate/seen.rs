//! Recognises a model's own training rows, on which any figure is too good.

use sortal_core::flags::{TEST_SIZE, UNSEEN};
use sortal_core::{Context, Error, Result};

use super::Contents;
use crate::data::Data;
use crate::data::view::{Origin, View};
use crate::explain::neighbours::{Fingerprints, Namesake};
use crate::features::Space;
use crate::notice::{Notice, NoticeKind};
use crate::predict::Predictor;
use crate::split::{RowCounts, Rows};
use crate::stats::neighbours::spread;
use crate::words::{count, grouped};

/// This many rows decide for all that have a training row's place.
const COMPARED: usize = 32;

/// What a model remembers of the rows that it was trained on.
pub struct TrainingRows<'a> {
    pub contents: Option<&'a Contents>,
    /// Without contents, as in a narrow table, a row is known by its place together with its fingerprint.
    pub fingerprints: Option<&'a Fingerprints>,
    pub space: &'a Space,
    pub counts: RowCounts,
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
        let mut known = Vec::new();
        if let Some(contents) = self.contents {
            known = contents.among(predictor.extractor.for_hashing().extract(&data, context)?.all().hashes());
        } else {
            let namesakes = self.namesakes(&data.all());
            let compared = spread(&namesakes, COMPARED);
            let origin = data.all().select(&Vec::from_iter(compared.iter().map(|it| it.position)));
            if self.are_recognised(&predictor.extractor.extract_among(&origin, context)?.all(), &compared) {
                known = namesakes.iter().map(|it| it.position).collect();
            }
        }
        if known.is_empty() {
            let message =
                format!("No {noun} was recognised from training, so none was left out. An edited copy would not be.");
            data.notices.push(Notice::new(NoticeKind::NoneLeftOut, message));
            return Ok(data);
        }
        let weights = data.weights.get_or_insert_with(|| vec![1.0; rows]);
        known.into_iter().for_each(|row| weights[row] = 0.0);
        if scorable(&data, predictor.is_multi_label())?.is_empty() {
            return Err(Error::input(format!("the model was trained on every {noun} here"))
                .at(&data.path)
                .help(format!("give other data, or train with a {TEST_SIZE} above 0")));
        }
        Ok(data)
    }

    /// A warning if some of `rows` are among them.
    pub fn notice<Role>(&self, rows: &Rows<Role>) -> Option<Notice> {
        let known = if let Some(contents) = self.contents {
            contents.among(rows.view().hashes()).len()
        } else {
            let namesakes = self.namesakes(&rows.origin());
            if self.are_recognised(&rows.view(), &spread(&namesakes, COMPARED)) { namesakes.len() } else { 0 }
        };
        if known == 0 {
            return None;
        }
        let least = if self.are_all_known() { "" } else { "at least " };

        let all = count(rows.count(), rows.origin().data().inputs.noun());
        let finding =
            format!("The model was trained on {least}{} of the {all}, so the figures are too good.", grouped(known));
        let message = if self.are_all_known() && known < rows.count() {
            format!("{finding} Add {UNSEEN} to leave them out.")
        } else {
            format!("{finding} Give it other data.")
        };
        Some(Notice::new(NoticeKind::TrainedOn, message))
    }

    fn are_all_known(&self) -> bool {
        let learned =
            (self.counts.train - self.counts.reserved.min(self.counts.train)).max(self.counts.fitted.unwrap_or(0));
        let by_place = || self.fingerprints.is_some_and(|known| known.examples() >= learned);
        self.contents.map_or_else(by_place, |contents| contents.is_complete)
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
