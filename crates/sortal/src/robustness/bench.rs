//! One set of rows, scored again after each change to them.

use sortal_core::{Context, Error, Result, Task, Unit, parallel};
use sortal_nn::Norm;

use super::adversary::{Adversary, Method};
use super::{Performance, StressTest, Stressor};
use crate::data::frame::Frame;
use crate::data::picture::Picture;
use crate::data::raster::Raster;
use crate::data::view::View;
use crate::evaluate::Ruled;
use crate::exhibit::{Exhibit, LARGE, thumbnail};
use crate::features::Images;
use crate::metrics::{Binned, weighted_mean};
use crate::split::Rows;

const EXHIBITS: usize = 3;

/// A test's name, the unit of its strength, and its strength.
type Heading = (&'static str, &'static str, f64);

/// Labelled rows, and what the model makes of them as they are.
pub struct Bench<'a, Role> {
    stressor: Stressor<'a>,
    rows: &'a Rows<'a, Role>,
    images: Option<Images<'a>>,
    pub clean: Ruled,
    pub task: Task,
    context: &'a Context,
}

/// What is decided of `rows` when they have the features of `view`.
fn ruled<Role>(Stressor { predictor, novelty }: Stressor, rows: &Rows<Role>, view: &View) -> Ruled {
    let probabilities = predictor.probabilities(view);
    let is_familiar = novelty.are_familiar(view, &probabilities);
    Ruled::new(&predictor.labeller().policies, rows.scored(probabilities), is_familiar)
}

impl<'a, Role: Sync> Bench<'a, Role> {
    pub fn new(stressor: Stressor<'a>, rows: &'a Rows<'a, Role>, tests: usize, context: &'a Context) -> Self {
        let clean = ruled(stressor, rows, &rows.view());
        let task = context.task("Stressing", (tests * rows.count()) as u64, Unit::Items);
        Self { stressor, rows, images: stressor.predictor.extractor.images(&rows.origin()), clean, task, context }
    }

    /// The test, and what was decided of each row.
    pub fn score(&self, (name, unit, strength): Heading, frame: &Frame) -> (StressTest, Ruled) {
        let ruled = ruled(self.stressor, self.rows, &frame.all());
        let new_mistakes = || (0..frame.rows).filter(|&row| is_right(&self.clean, row) && !is_right(&ruled, row));
        let test = StressTest {
            name,
            strength,
            unit,
            is_attack: Method::ALL.map(Method::name).contains(&name),
            performance: performance(&ruled),
            new_mistakes: new_mistakes().count(),
            unsure: new_mistakes().filter(|&row| ruled.is_familiar[row] && ruled.rulings[0][row].is_unsure).count(),
            unfamiliar: new_mistakes().filter(|&row| !ruled.is_familiar[row]).count(),
            exhibits: Vec::new(),
        };
        (test, ruled)
    }

    /// `change` must give the same raster each time that it is asked for a row.
    pub fn on_pictures(
        &self,
        heading: Heading,
        change: impl Fn(&Images, usize) -> Result<Raster> + Sync,
    ) -> Result<StressTest> {
        let images = self
            .images
            .as_ref()
            .ok_or_else(|| Error::input("there are no pictures here").at(&self.rows.origin().data().path))?;
        let changed = |index: usize| change(images, index).map(Raster::into_picture);
        self.task.remark(heading.0);
        let (test, ruled) =
            self.score(heading, &images.replaced(&self.rows.view(), changed, &self.task, self.context)?);
        let mut shown: Vec<usize> =
            (0..self.rows.count()).filter(|&row| is_right(&self.clean, row) && !is_right(&ruled, row)).collect();
        shown = shown.iter().copied().step_by((shown.len() / EXHIBITS).max(1)).take(EXHIBITS).collect();
        shown.extend(shown.is_empty().then_some(0));
        let pair = |&index: &usize| {
            let after = changed(index)?;
            let before = Raster::new(
                &images.picture(index)?,
                sortal_nn::Shape { width: after.width, height: after.height, channels: 3 },
            );
            Ok([self.exhibit(&self.clean, index, &before.into_picture()), self.exhibit(&ruled, index, &after)])
        };
        Ok(StressTest { exhibits: parallel::try_map(shown.iter(), pair)?, ..test })
    }

    fn exhibit(&self, ruled: &Ruled, index: usize, picture: &Picture) -> Exhibit {
        let labeller = self.stressor.predictor.labeller();
        let heads = ruled
            .probabilities
            .iter()
            .zip(&ruled.rulings)
            .map(|(own, rulings)| (own.row(index), rulings[index].clone()));
        let said = labeller.prediction(String::new(), heads, Some(if ruled.is_familiar[index] { 0.0 } else { 2.0 }));
        Exhibit {
            place: self.rows.origin().locate(index),
            truth: Some(labeller.label(ruled.head_targets.iter().map(|targets| targets.labels[index] as usize))),
            decision: said.label.zip(said.confidence),
            cells: vec![("status".into(), said.status.name().into())],
            thumbnail: thumbnail(picture, LARGE),
        }
    }

    pub fn attack(
        &self,
        adversary: &Adversary,
        attack @ (method, norm, epsilon): (Method, Norm, f64),
    ) -> Result<StressTest> {
        const BLOCK_VALUES: usize = 1 << 16;
        let shape = adversary.input();
        let heading =
            (method.name(), if norm == Norm::L2 { "length of the change" } else { "largest change" }, epsilon);
        if self.images.is_some() {
            let bounds = vec![Some([0.0, 1.0]); shape.values()];
            return self.on_pictures(heading, |images, index| {
                let clean = Raster::new(&images.picture(index)?, shape);
                Ok(Raster { values: adversary.attack(attack, index, &clean.values, &bounds, self.context)?, shape })
            });
        }
        let encoder = &adversary.pipeline.encoder;
        let view = self.rows.view();
        let places = Vec::from_iter(0..self.rows.count());
        let block_rows = (BLOCK_VALUES / shape.values()).clamp(1, 256);
        let of_block = |block: &[usize]| {
            let own = view.select(block);
            let clean = encoder.unprojected(&own).dense_rows(0..block.len()).into_values();
            let moved = adversary.attack(attack, block[0], &clean, &encoder.bounds_of(&own), self.context)?;
            self.task.advance(block.len() as u64);
            Ok(encoder.number_changes(&clean, &moved))
        };
        let changes = parallel::try_map(places.chunks(block_rows), of_block)?.concat();
        let mut frame = view.to_frame();
        frame.add_to_numbers(&changes);
        Ok(self.score(heading, &frame).0)
    }
}

fn is_right(ruled: &Ruled, row: usize) -> bool {
    ruled
        .rulings
        .iter()
        .zip(&ruled.head_targets)
        .all(|(rulings, targets)| rulings[row].decision == targets.labels[row] as usize)
}

pub fn performance(ruled: &Ruled) -> Performance {
    let weights = &ruled.head_targets[0].weights;
    let mean = |of_row: &dyn Fn(usize) -> f64| weighted_mean(&Vec::from_iter((0..weights.len()).map(of_row)), weights);
    let heads = || ruled.probabilities.iter().zip(&ruled.head_targets);
    let over_heads = |sum: f64| sum / ruled.head_targets.len() as f64;
    Performance {
        accuracy: mean(&|row| is_right(ruled, row).into()),
        ece: over_heads(
            heads().map(|(own, targets)| Binned::new(own).calibration_error(&targets.labels, weights)).sum(),
        ),
        log_loss: over_heads(
            heads().map(|(own, targets)| mean(&|row| -own.row(row)[targets.labels[row] as usize].ln())).sum(),
        ),
        flagged: mean(&|row| (!ruled.is_familiar[row] || ruled.rulings[0][row].is_unsure).into()),
    }
}
