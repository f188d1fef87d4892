//! A whole run: the schedule, early stopping, checkpoints, and the watch for divergence.

use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use sortal_core::archive;
use sortal_core::flags::SET;
use sortal_core::{Context, Error, Result, Task, Unit};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::checkpoint::Checkpoint;
use super::{Checkpoints, Dataset, Step, TrainingState};
use crate::{Attack, Network, Session};

/// The share of the run over which the rate rises from 0.
const WARM_UP: f64 = 0.05;
/// The share over which an attack grows to its full strength; at once, it can leave nothing to learn.
const ATTACK_RAMP: f64 = 0.2;
/// No more time is lost to a kill than this, unless saving itself is slow.
const SAVE_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Constant,
    /// A short rise, then half a cosine wave down to 0.
    Cosine,
}

/// How a network does on the rows that it stops on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub loss: f64,
    pub accuracy: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// The passes made so far; a time limit can end within one.
    pub epoch: f64,
    /// The mean loss of its batches.
    pub training: f64,
    pub held_out: Option<Verdict>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// Before the first step.
    pub start: Option<Verdict>,
    pub epochs: Vec<Epoch>,
    /// The place in `epochs` whose weights were kept; none if no epoch beat the start.
    pub kept: Option<usize>,
    /// Whether the time limit shortened the schedule.
    pub was_hurried: bool,
    /// The passes that a checkpoint had made already.
    #[serde(skip)]
    pub resumed_at: Option<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct TrainingLoop {
    pub epochs: usize,
    pub batch: usize,
    pub rate: f32,
    pub schedule: Schedule,
    pub l2: f32,
    pub decay: f32,
    pub max_norm: Option<f32>,
    /// It stops after this many epochs without a new best.
    pub patience: usize,
    pub attack: Option<Attack>,
    /// Whether the starting weights are worth keeping if no epoch beats them.
    pub starts_trained: bool,
    /// The loss of guessing, against which divergence is judged.
    pub chance_loss: f64,
    /// Tells this data set, and the method, from those of another run's checkpoint.
    pub fingerprint: u64,
    /// The schedule is shortened to end by then.
    #[serde(skip)]
    pub deadline: Option<Instant>,
}

/// How far a run has come.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    pub best: Network,
    history: History,
    steps: usize,
    /// How much of the schedule is done.
    share: f64,
    /// Of the epoch so far.
    summed_loss: f64,
    rows: usize,
}

impl TrainingLoop {
    /// Trains on `training`, and returns the network as it was when `validate` liked its outputs for the
    /// `validation` rows best. Without such rows, that is at the end.
    pub fn run(
        &self,
        state: TrainingState,
        [training, validation]: [&dyn Dataset; 2],
        validate: &dyn Fn(&[f32]) -> Verdict,
        checkpoints: Option<&dyn Checkpoints>,
        context: &Context,
    ) -> Result<(Network, History)> {
        let Checkpoint { key, state, mut progress } = self.start(state, checkpoints, context)?;
        let mut session = Session::training(state, context.device())?;
        let mut validation_time = Duration::ZERO;
        let verdict = |session: &Session, time: &mut Duration| -> Result<Option<Verdict>> {
            if validation.count() == 0 {
                return Ok(None);
            }
            let started = Instant::now();
            let verdict = validate(&self.outputs(session, validation, context)?);
            *time = started.elapsed();
            Ok(Some(verdict))
        };
        let per_epoch = training.count().div_ceil(self.batch);
        let total = self.epochs * per_epoch;
        let mut display = Display::new(context);
        if progress.steps > 0 {
            progress.history.resumed_at = Some(progress.steps as f64 / per_epoch as f64);
        } else if self.starts_trained {
            progress.history.start = verdict(&session, &mut validation_time)?;
        }
        let started = Instant::now();
        let resumed = progress.share;
        let mut next_save = started + SAVE_EVERY;
        let mut order = Vec::new();
        while progress.share < 1.0 {
            context.check()?;
            let epoch = progress.steps / per_epoch;
            let batch = progress.steps % per_epoch;
            if batch == 0 || order.is_empty() {
                order = (0..training.count()).collect();
                order.shuffle(&mut context.rng(&format!("epoch {epoch}")));
            }
            let rows = &order[batch * self.batch..order.len().min((batch + 1) * self.batch)];
            let step = self.step(progress.share + 0.5 / total as f64, progress.steps, context);
            progress.summed_loss += session.step(training, rows, step)?;
            progress.rows += rows.len();
            progress.steps += 1;

            let by_clock = self.deadline.map_or(0.0, |deadline| {
                let budget = deadline.saturating_duration_since(started).saturating_sub(validation_time);
                resumed + (1.0 - resumed) * started.elapsed().as_secs_f64() / budget.as_secs_f64().max(1e-9)
            });
            progress.share = (progress.steps as f64 / total as f64).max(by_clock).max(progress.share).min(1.0);
            let loss = progress.summed_loss / progress.rows as f64;
            let ends_epoch = batch + 1 == per_epoch || progress.share == 1.0;
            // A trained network can be very sure of a mistake, and a few batches can be unlucky.
            let tolerated = self.chance_loss * if ends_epoch && !self.starts_trained { 10.0 } else { 1000.0 };
            if !loss.is_finite() || loss > tolerated {
                return Err(self.diverged(epoch));
            }
            if ends_epoch {
                let held_out = verdict(&session, &mut validation_time)?;
                if held_out.is_some_and(|verdict| !verdict.loss.is_finite()) {
                    return Err(self.diverged(epoch));
                }
                progress.history.was_hurried = progress.share == 1.0 && progress.steps < total;
                let ended = Epoch { epoch: progress.steps as f64 / per_epoch as f64, training: loss, held_out };
                progress.end_epoch(ended, self.patience, &session)?;
            }
            display.show(&progress, epoch, loss);
            if let Some(checkpoints) = checkpoints.filter(|_| Instant::now() >= next_save) {
                let started = Instant::now();
                let checkpoint = Checkpoint { key, state: session.state()?, progress: progress.clone() };
                checkpoints.save(&archive::write(&checkpoint)?)?;
                next_save = Instant::now() + SAVE_EVERY.max(40 * started.elapsed());
            }
        }
        let Progress { best, history, .. } = progress;
        if !best.parameters().iter().all(|tensor| tensor.iter().all(|weight| weight.abs() < 1e15)) {
            return Err(self.diverged(history.epochs.len() - 1));
        }
        Ok((best, history))
    }

    fn step(&self, progress: f64, steps: usize, context: &Context) -> Step {
        let share = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Cosine => (progress / WARM_UP).min(0.5 + 0.5 * (std::f64::consts::PI * progress.min(1.0)).cos()),
        };
        let ramped =
            |attack: Attack| Attack { epsilon: attack.epsilon * (progress / ATTACK_RAMP).min(1.0) as f32, ..attack };
        Step {
            rate: self.rate * share as f32,
            // A short last batch makes a small step, not a noisy one.
            divisor: self.batch as f64,
            l2: self.l2,
            decay: self.decay,
            max_norm: self.max_norm,
            seed: xxh3_64_with_seed(&(steps as u64).to_le_bytes(), context.seed()),
            attack: self.attack.map(ramped),
        }
    }

    /// In adversarial training, of the rows under attack.
    fn outputs(&self, session: &Session, dataset: &dyn Dataset, context: &Context) -> Result<Vec<f32>> {
        let backend = &session.backend;
        session.map_chunks(dataset.count(), |rows| {
            context.check()?;
            let mut inputs =
                dataset.inputs(&Vec::from_iter(rows.clone()), None, backend.input_len(), !backend.is_parallel())?;
            if let Some(attack) = self.attack {
                let loss = |row: usize, outputs: &mut [f32]| dataset.attack_loss(rows.start + row, outputs);
                inputs = attack.run(session, &inputs, dataset.bounds(), loss, context)?;
            }
            backend.outputs(inputs)
        })
    }

    /// A checkpoint of the same run if there is one, and otherwise the beginning.
    fn start(
        &self,
        state: TrainingState,
        checkpoints: Option<&dyn Checkpoints>,
        context: &Context,
    ) -> Result<Checkpoint> {
        let key = archive::digest(&(self, &state, context.seed(), env!("CARGO_PKG_VERSION")))?;
        let best = state.network.clone();
        let progress = Progress { best, history: History::default(), steps: 0, share: 0.0, summed_loss: 0.0, rows: 0 };
        let fresh = Checkpoint { key, state, progress };
        Ok(match checkpoints {
            Some(checkpoints) => fresh.or_later(checkpoints),
            None => fresh,
        })
    }

    fn diverged(&self, epoch: usize) -> Error {
        Error::input(format!("the loss diverged in epoch {}", epoch + 1)).help(format!(
            "lower the learning rate, as with {SET} learning_rate_init={:.0e}",
            (self.rate / 10.0).min(0.001)
        ))
    }
}

impl Progress {
    fn end_epoch(&mut self, epoch: Epoch, patience: usize, session: &Session) -> Result<()> {
        let History { start, epochs, kept, .. } = &mut self.history;
        let lowest = kept.map_or(*start, |kept| epochs[kept].held_out);
        if epoch.held_out.zip(lowest).is_none_or(|(own, lowest)| own.loss < lowest.loss) {
            *kept = Some(epochs.len());
            self.best = session.network()?;
        }
        epochs.push(epoch);
        if epochs.len() - kept.map_or(0, |kept| kept + 1) >= patience {
            self.share = 1.0;
        }
        self.summed_loss = 0.0;
        self.rows = 0;
        Ok(())
    }
}

/// Reports a run's progress at each percent, and at least once a second.
struct Display {
    task: Task,
    percent: u64,
    shown_at: Instant,
}

impl Display {
    fn new(context: &Context) -> Self {
        Self { task: context.task("Training", 100, Unit::Items), percent: 0, shown_at: Instant::now() }
    }

    fn show(&mut self, progress: &Progress, epoch: usize, loss: f64) {
        let percent = (100.0 * progress.share) as u64;
        if percent == self.percent && self.shown_at.elapsed() < Duration::from_secs(1) {
            return;
        }
        let last = progress.history.epochs.last().and_then(|epoch| epoch.held_out);
        let held_out = last.map(|verdict| format!(", held out {:.3}", verdict.loss)).unwrap_or_default();
        self.task.remark(&format!("epoch {}, loss {loss:.3}{held_out}", epoch + 1));
        self.task.advance(percent - self.percent);
        self.percent = percent;
        self.shown_at = Instant::now();
    }
}
