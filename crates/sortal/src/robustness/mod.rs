//! How a model holds up when its inputs are damaged or tampered with. Every changed input goes
//! through the model as a new one would, so the figures are those of its real decisions.

mod adversary;
mod bench;
mod corruptions;
mod findings;

use rand::RngExt;
use rand::seq::SliceRandom;
use sortal_core::flags::{EPSILON, LIMIT, ONLY};
use sortal_core::{Context, Error, Result};
use sortal_nn::Norm;

use crate::data::Data;
use crate::data::augmentation::row_rng;
use crate::evaluate::{Robustness, TrainingRows, scorable};
use crate::features::Images;
use crate::notice::{Notice, NoticeKind};
use crate::novelty::Novelty;
use crate::predict::Predictor;
use crate::split::{Rows, labelling};
use crate::words::{count, grouped, quoted};
use adversary::{Adversary, Method};
use bench::{Bench, performance};
use corruptions::OF_PICTURES;
pub use findings::{NotRun, Ordeal, Performance, Stress, StressTest};

/// The multiplications of one pass over the rows that are tested by default.
const USUAL_WORK: usize = 15_000_000_000;

/// Those of every test, whether or not it suits a model.
fn test_names() -> Vec<&'static str> {
    let of_cells = corruptions::OF_CELLS.iter().map(|it| it.name);
    OF_PICTURES.iter().map(|it| it.name).chain(of_cells).chain(Method::ALL.map(Method::name)).collect()
}

#[derive(Clone, Copy)]
pub struct Stressor<'a> {
    pub predictor: &'a Predictor,
    pub novelty: &'a Novelty,
}

impl Stressor<'_> {
    /// Scores the model on changed copies of labelled data; of a split folder, on its test part.
    pub fn stress(&self, data: Data, ordeal: &Ordeal, training: &TrainingRows, context: &Context) -> Result<Stress> {
        let only = self.chosen_tests(ordeal)?;
        let is_wanted = |name: &str| only.is_empty() || only.iter().any(|own| own == name);
        let data = data.into_test_part();
        let mut notices = data.notices.clone();
        let chosen = drawn(
            scorable(&data, self.predictor.is_multi_label())?,
            ordeal.limit.unwrap_or(self.affordable_rows()),
            context,
        );
        let chosen = data.all().select(&chosen);
        let frame = self.predictor.extractor.extract_among(&chosen, context)?;
        let examples =
            labelling::label(&data, frame, &self.predictor.classes, self.predictor.is_multi_label(), &mut notices)?;
        let all = examples.all_for_testing();
        let rows = all.among(&chosen);
        if rows.count() == 0 {
            return Err(Error::input("none of the rows that were drawn can be used")
                .at(&data.path)
                .help(format!("raise {LIMIT}")));
        }
        notices.extend(training.notice(&rows));
        if rows.count() < all.count() && ordeal.limit.is_none() {
            let used = grouped(rows.count());
            let total = count(all.count(), data.inputs.noun());
            notices.push(Notice::new(
                NoticeKind::Sample,
                format!("To save time, {used} of the {total} were tested. {LIMIT} sets how many."),
            ));
        }

        let of_pictures: Vec<_> =
            OF_PICTURES.iter().filter(|it| self.predictor.extractor.reads_pictures() && is_wanted(it.name)).collect();
        let of_cells: Vec<_> =
            corruptions::of_cells(&self.predictor.extractor).into_iter().filter(|it| is_wanted(it.name)).collect();
        let adversary = Adversary::new(self.predictor, rows.heads());
        let mut attacks = Vec::new();
        let mut not_run = Vec::new();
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

        let bench = Bench::new(*self, &rows, 3 * (of_pictures.len() + of_cells.len()) + attacks.len(), context);
        let mut tests = Vec::new();
        for (it, strength) in of_pictures.iter().flat_map(|it| it.strengths.map(|strength| (it, strength))) {
            let seed = context.rng(it.name).random();
            let change = |images: &Images, index: usize| {
                (it.apply)(images.raster(index)?, strength as f32, &mut row_rng(seed, index))
            };
            tests.push(bench.on_pictures((it.name, it.unit, strength), change)?);
        }
        for (it, strength) in of_cells.iter().flat_map(|it| it.strengths.map(|strength| (it, strength))) {
            context.check()?;
            let frame = self.corrupted(&rows, (it.apply, strength), &mut context.rng(it.name))?;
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
            return Err(Error::input(format!("{EPSILON} {epsilon} is not a size"))
                .help("give a number from 0 up, such as 0.03"));
        }
        if self.predictor.extractor.reads_pictures()
            && ordeal.norm == Norm::Linf
            && ordeal.epsilons.iter().any(|&epsilon| epsilon > 1.0)
        {
            return Err(Error::input(format!("{EPSILON} is above 1, and pixels go from 0 to 1"))
                .help("for 8 levels of 255, give 0.031"));
        }
        if ordeal.limit == Some(0) {
            return Err(Error::input(format!("{LIMIT} 0 leaves nothing to test")).help("give 1 or more"));
        }
        let of_pictures = OF_PICTURES.iter().filter(|_| self.predictor.extractor.reads_pictures()).map(|it| it.name);
        let of_cells = corruptions::of_cells(&self.predictor.extractor).into_iter().map(|it| it.name);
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
            return Err(Error::input(format!("{EPSILON} is the size of an attack, and {ONLY} names none"))
                .help(format!("leave out {EPSILON}, or add pgd to {ONLY}")));
        }
        Ok(only)
    }

    fn affordable_rows(&self) -> usize {
        let of_maps = self.predictor.extractor.picture_maps().map_or(0, |maps| maps.work());
        let of_pipelines = self.predictor.ensemble.pipelines().map(|pipeline| {
            pipeline.encoder.width() * self.predictor.classes.len()
                + pipeline.heads.hidden.as_ref().map_or(0, |it| it.work())
        });
        (USUAL_WORK / (of_maps + of_pipelines.sum::<usize>())).clamp(50, 10_000)
    }

    /// Under PGD, on as many of the rows as [`Self::stress`] would take.
    pub fn robustness<Role: Sync>(&self, rows: &Rows<Role>, epsilon: f64, context: &Context) -> Result<Robustness> {
        let rows = rows.select(&drawn((0..rows.count()).collect(), self.affordable_rows(), context));
        let bench = Bench::new(*self, &rows, 1, context);
        let adversary = Adversary::new(self.predictor, rows.heads()).map_err(Error::input)?;
        let robust_accuracy = bench.attack(&adversary, (Method::Pgd, Norm::Linf, epsilon))?.performance.accuracy;
        Ok(Robustness {
            epsilon,
            rows: rows.count(),
            clean_accuracy: performance(&bench.clean).accuracy,
            robust_accuracy,
        })
    }
}

/// At most `limit` of the rows, in order.
fn drawn(mut rows: Vec<usize>, limit: usize, context: &Context) -> Vec<usize> {
    rows.shuffle(&mut context.rng("stressed rows"));
    rows.truncate(limit);
    rows.sort_unstable();
    rows
}
