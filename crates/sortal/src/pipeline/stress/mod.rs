//! How a model holds up when its inputs are damaged or tampered with. Every changed input goes
//! through the model as a new one would, so the figures are those of its real decisions.

mod adversary;
mod corruptions;
mod findings;

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use sortal_core::{Context, Error, Result, Task, Unit};
use sortal_nn::Norm;

use super::evaluator::Ruled;
use super::exhibits::{LARGE, thumbnail};
use super::{Exhibit, Model, examples};
use crate::data::Data;
use crate::data::augmentation::row_rng;
use crate::data::frame::Frame;
use crate::data::picture::Picture;
use crate::data::raster::Raster;
use crate::data::split::Rows;
use crate::features::Images;
use crate::metrics::{Binned, weighted_mean};
use crate::notice::Notice;
use crate::words::{count, grouped, quoted};
use adversary::{Adversary, Method};
use corruptions::OF_PICTURES;
pub use findings::{NotRun, Ordeal, Performance, Robustness, Stress, StressTest};

/// The multiplications of one pass over the rows that are tested by default.
const USUAL_WORK: usize = 15_000_000_000;
const EXHIBITS: usize = 3;

/// A test's name, the unit of its strength, and its strength.
type Heading = (&'static str, &'static str, f64);

/// Labelled rows, and what the model makes of them as they are.
struct Bench<'a, Role> {
    model: &'a Model,
    data: &'a Data,
    rows: &'a Rows<'a, Role>,
    images: Option<Images<'a>>,
    clean: Ruled,
    task: Task,
    context: &'a Context,
}

impl Model {
    /// Scores the model on changed copies of labelled data; of a split folder, on its test part.
    pub fn stress(&self, data: Data, ordeal: &Ordeal, context: &Context) -> Result<Stress> {
        let only = self.chosen_tests(ordeal)?;
        let is_wanted = |name: &str| only.is_empty() || only.iter().any(|own| own == name);
        let data = data.into_test_part();
        let mut notices = data.notices.clone();
        let chosen = drawn(self.scorable(&data)?.collect(), ordeal.limit.unwrap_or(self.affordable_rows()), context);
        let frame = self.extractor.extract_among(&data, &chosen, context)?;
        let examples = examples::label(&data, frame, &self.classes, self.is_multi_label(), &mut notices)?;
        let (all, rows) = (examples.all_for_testing(), examples.all_for_testing().among(&chosen));
        if rows.count() == 0 {
            return Err(Error::input("none of the rows that were drawn can be used")
                .at(&data.path)
                .help("raise --limit"));
        }
        notices.extend(self.trained_on(&data, rows.frame(), rows.rows()));
        if rows.count() < all.count() && ordeal.limit.is_none() {
            let (used, total) = (grouped(rows.count()), count(all.count(), data.inputs.noun()));
            notices.push(Notice::new(
                "sample",
                format!("To save time, {used} of the {total} were tested. --limit sets how many."),
            ));
        }

        let of_pictures: Vec<_> = OF_PICTURES.iter().filter(|it| self.reads_pictures() && is_wanted(it.name)).collect();
        let of_cells: Vec<_> =
            corruptions::of_cells(&self.extractor).into_iter().filter(|it| is_wanted(it.name)).collect();
        let (adversary, mut attacks, mut not_run) = (Adversary::new(self, rows.heads()), Vec::new(), Vec::new());
        for method in Method::ALL.into_iter().filter(|method| is_wanted(method.name())) {
            let skip = |reason: &str| NotRun { name: method.name(), reason: reason.into() };
            match &adversary {
                Ok(adversary) if method != Method::WorstCase || adversary.is_linear() => {
                    let epsilons = if ordeal.epsilons.is_empty() {
                        adversary.usual_epsilons(ordeal.norm)
                    } else {
                        &ordeal.epsilons
                    };
                    attacks.extend(epsilons.iter().map(|&epsilon| (adversary, (method, ordeal.norm, epsilon))));
                }
                _ if method == Method::WorstCase && only.is_empty() => {}
                Ok(_) => not_run.push(skip("it is known only for a linear model of pixels or numbers")),
                Err(reason) => not_run.push(skip(reason)),
            }
        }

        let bench = Bench::new(self, &data, &rows, 3 * (of_pictures.len() + of_cells.len()) + attacks.len(), context);
        let mut tests = Vec::new();
        for (it, strength) in of_pictures.iter().flat_map(|it| it.strengths.map(|strength| (it, strength))) {
            let seed = context.rng(it.name).random();
            let change = |images: &Images, index: usize| {
                (it.apply)(images.raster(rows.rows()[index])?, strength as f32, &mut row_rng(seed, index))
            };
            tests.push(bench.on_pictures((it.name, it.unit, strength), change)?);
        }
        for (it, strength) in of_cells.iter().flat_map(|it| it.strengths.map(|strength| (it, strength))) {
            context.check()?;
            let frame =
                self.corrupted(&data, rows.frame(), rows.rows(), (it.apply, strength), &mut context.rng(it.name))?;
            bench.task.advance(rows.count() as u64);
            tests.push(bench.score((it.name, it.unit, strength), &frame).0);
        }
        for (adversary, attack) in attacks {
            tests.push(bench.attack(adversary, attack)?);
        }
        let clean = performance(&bench.clean);
        Ok(Stress { rows: rows.count(), inputs: data.inputs.noun(), norm: ordeal.norm, clean, tests, not_run, notices })
    }

    /// Checks the options before any slow work.
    fn chosen_tests(&self, ordeal: &Ordeal) -> Result<Vec<String>> {
        if let Some(epsilon) = ordeal.epsilons.iter().find(|epsilon| !(0.0..1e6).contains(*epsilon)) {
            return Err(Error::input(format!("--epsilon {epsilon} is not a size"))
                .help("give a number from 0 up, such as 0.03"));
        }
        if self.reads_pictures() && ordeal.norm == Norm::Linf && ordeal.epsilons.iter().any(|&epsilon| epsilon > 1.0) {
            return Err(
                Error::input("--epsilon is above 1, and pixels go from 0 to 1").help("for 8 levels of 255, give 0.031")
            );
        }
        if ordeal.limit == Some(0) {
            return Err(Error::input("--limit 0 leaves nothing to test").help("give 1 or more"));
        }
        let of_pictures = OF_PICTURES.iter().filter(|_| self.reads_pictures()).map(|it| it.name);
        let of_cells = corruptions::of_cells(&self.extractor).into_iter().map(|it| it.name);
        let names: Vec<&str> = of_pictures.chain(of_cells).chain(Method::ALL.map(Method::name)).collect();
        let known = |given: &String| {
            // As --augment calls it.
            Some(given.trim().to_lowercase().replace("rotate", "rotation"))
                .filter(|name| names.contains(&name.as_str()))
                .ok_or_else(|| {
                    Error::input(format!("there is no test called {} for this model", quoted(given)))
                        .help(format!("choose from {}", names.join(", ")))
                })
        };
        let only: Vec<String> = ordeal.only.iter().map(known).collect::<Result<_>>()?;
        let attacks = only.is_empty() || Method::ALL.iter().any(|method| only.iter().any(|name| name == method.name()));
        if !attacks && !ordeal.epsilons.is_empty() {
            return Err(Error::input("--epsilon is the size of an attack, and --only names none")
                .help("leave out --epsilon, or add pgd to --only"));
        }
        Ok(only)
    }

    fn affordable_rows(&self) -> usize {
        let of_maps = self.extractor.picture_maps().map_or(0, |maps| maps.work());
        let of_members = self.ensemble.members.iter().map(|member| {
            member.encoder.width() * self.classes.len() + member.hidden.as_ref().map_or(0, |it| it.work())
        });
        (USUAL_WORK / (of_maps + of_members.sum::<usize>())).clamp(50, 10_000)
    }

    /// Under PGD, on as many of the rows as [`Self::stress`] would take.
    pub(super) fn robustness<Role: Sync>(
        &self,
        data: &Data,
        rows: &Rows<Role>,
        epsilon: f64,
        context: &Context,
    ) -> Result<Robustness> {
        let rows = rows.among(&drawn(rows.rows().into(), self.affordable_rows(), context));
        let (bench, adversary) =
            (Bench::new(self, data, &rows, 1, context), Adversary::new(self, rows.heads()).map_err(Error::input)?);
        let robust_accuracy = bench.attack(&adversary, (Method::Pgd, Norm::Linf, epsilon))?.performance.accuracy;
        Ok(Robustness {
            epsilon,
            rows: rows.count(),
            clean_accuracy: performance(&bench.clean).accuracy,
            robust_accuracy,
        })
    }

    fn ruled<Role>(&self, rows: &Rows<Role>, frame: &Frame, places: &[usize]) -> Ruled {
        let (probabilities, distances) = self.assess(frame, places);
        Ruled::new(&self.evaluator().policies, rows.scored(probabilities), self.are_familiar(&distances))
    }
}

impl<'a, Role: Sync> Bench<'a, Role> {
    fn new(model: &'a Model, data: &'a Data, rows: &'a Rows<'a, Role>, tests: usize, context: &'a Context) -> Self {
        let (clean, task) = (
            model.ruled(rows, rows.frame(), rows.rows()),
            context.task("Stressing", (tests * rows.count()) as u64, Unit::Items),
        );
        Self { model, data, rows, images: model.extractor.images(data), clean, task, context }
    }

    /// The test, and what was decided of each row.
    fn score(&self, (name, unit, strength): Heading, frame: &Frame) -> (StressTest, Ruled) {
        let ruled = self.model.ruled(self.rows, frame, &Vec::from_iter(0..frame.rows));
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
    fn on_pictures(
        &self,
        heading: Heading,
        change: impl Fn(&Images, usize) -> Result<Raster> + Sync,
    ) -> Result<StressTest> {
        let images =
            self.images.as_ref().ok_or_else(|| Error::input("there are no pictures here").at(&self.data.path))?;
        let (rows, changed) = (self.rows.rows(), |index: usize| change(images, index).map(Raster::into_picture));
        self.task.remark(heading.0);
        let (test, ruled) =
            self.score(heading, &images.replaced(self.rows.frame(), rows, changed, &self.task, self.context)?);
        let mut shown: Vec<usize> =
            (0..rows.len()).filter(|&row| is_right(&self.clean, row) && !is_right(&ruled, row)).collect();
        shown = shown.iter().copied().step_by((shown.len() / EXHIBITS).max(1)).take(EXHIBITS).collect();
        shown.extend(shown.is_empty().then_some(0));
        let pair = |&index: &usize| {
            let after = changed(index)?;
            let before = Raster::new(
                &images.picture(rows[index])?,
                sortal_nn::Shape { width: after.width, height: after.height, channels: 3 },
            );
            Ok([self.exhibit(&self.clean, index, &before.into_picture()), self.exhibit(&ruled, index, &after)])
        };
        Ok(StressTest { exhibits: shown.par_iter().map(pair).collect::<Result<_>>()?, ..test })
    }

    fn exhibit(&self, ruled: &Ruled, index: usize, picture: &Picture) -> Exhibit {
        let evaluator = self.model.evaluator();
        let heads = ruled
            .probabilities
            .iter()
            .zip(&ruled.rulings)
            .map(|(own, rulings)| (own.row(index), rulings[index].clone()));
        let said = evaluator.prediction(String::new(), heads, Some(if ruled.is_familiar[index] { 0.0 } else { 2.0 }));
        Exhibit {
            place: self.data.inputs.locate(self.rows.rows()[index]),
            truth: Some(evaluator.label(ruled.head_targets.iter().map(|targets| targets.labels[index] as usize))),
            decision: said.label.zip(said.confidence),
            cells: vec![("status".into(), said.status.name().into())],
            thumbnail: thumbnail(picture, LARGE),
        }
    }

    fn attack(
        &self,
        adversary: &Adversary,
        attack @ (method, norm, epsilon): (Method, Norm, f64),
    ) -> Result<StressTest> {
        const BLOCK_VALUES: usize = 1 << 16;
        let (shape, rows) = (adversary.input(), self.rows.rows());
        let heading =
            (method.name(), if norm == Norm::L2 { "length of the change" } else { "largest change" }, epsilon);
        if self.images.is_some() {
            let bounds = vec![Some([0.0, 1.0]); shape.values()];
            return self.on_pictures(heading, |images, index| {
                let clean = Raster::new(&images.picture(rows[index])?, shape);
                Ok(Raster { values: adversary.attack(attack, index, &clean.values, &bounds, self.context)?, shape })
            });
        }
        let (encoder, mut frame) = (&adversary.member.encoder, self.rows.frame().select(rows));
        let (places, block_rows) = (Vec::from_iter(0..rows.len()), (BLOCK_VALUES / shape.values()).clamp(1, 256));
        let of_block = |block: &[usize]| {
            let clean = encoder.unprojected(&frame, block).dense_rows(0..block.len()).into_values();
            let moved = adversary.attack(attack, block[0], &clean, &encoder.bounds_of(&frame, block), self.context)?;
            self.task.advance(block.len() as u64);
            Ok(encoder.number_changes(&clean, &moved))
        };
        let changes = places.par_chunks(block_rows).map(of_block).collect::<Result<Vec<_>>>()?.concat();
        frame.add_to_numbers(&changes);
        Ok(self.score(heading, &frame).0)
    }
}

/// At most `limit` of the rows, in order.
fn drawn(mut rows: Vec<usize>, limit: usize, context: &Context) -> Vec<usize> {
    rows.shuffle(&mut context.rng("stressed rows"));
    rows.truncate(limit);
    rows.sort_unstable();
    rows
}

fn is_right(ruled: &Ruled, row: usize) -> bool {
    ruled
        .rulings
        .iter()
        .zip(&ruled.head_targets)
        .all(|(rulings, targets)| rulings[row].decision == targets.labels[row] as usize)
}

fn performance(ruled: &Ruled) -> Performance {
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
