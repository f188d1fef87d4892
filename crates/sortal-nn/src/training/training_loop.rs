//! A whole run: the schedule, early stopping, checkpoints, and the watch for divergence.

use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use sortal_core::archive::{self, Archive};
use sortal_core::{Context, Error, Result, Unit};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Dataset, Step, TrainingState};
use crate::{Attack, Network, Runner};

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

/// What a stored state turns out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    ThisRun,
    AnotherRun,
    /// It is missing or damaged.
    Nothing,
}

/// Where a run keeps its state.
pub trait Checkpoints: Send + Sync {
    /// Shows `take` the stored states until it accepts one. Later saves spare those that it refused.
    fn load(&self, take: &mut dyn FnMut(Vec<u8>) -> Found);
    fn save(&self, bytes: &[u8]) -> Result<()>;
    /// Whether this run has a state to go on from.
    fn is_stored(&self) -> bool;
    fn discard(&self);
    /// The name of another run's state, if one was spared.
    fn spared(&self) -> Option<String>;
}

/// Whether a file that begins with `head` is the state of a run.
pub fn is_checkpoint(head: &[u8]) -> bool {
    archive::is_archive(head) && String::from_utf8_lossy(head).contains(r#":"{\"checkpoint\":"#)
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
    /// Tells these examples, and the method, from those of another run's checkpoint.
    pub fingerprint: u64,
    /// The schedule is shortened to end by then.
    #[serde(skip)]
    pub deadline: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct State {
    /// Of the data and the settings.
    #[serde(rename = "checkpoint")]
    key: [u8; 16],
    descent: TrainingState,
    best: Network,
    history: History,
    steps: usize,
    /// How much of the schedule is done.
    progress: f64,
    /// The summed loss and the rows of the epoch so far.
    tally: (f64, usize),
}

impl TrainingLoop {
    /// Trains on `dataset`, and returns the network as it was when `validate` liked its outputs for the
    /// `stopping` rows best. Without such rows, that is at the end.
    pub fn run(
        &self,
        descent: TrainingState,
        [dataset, stopping]: [&dyn Dataset; 2],
        validate: &dyn Fn(&[f32]) -> Verdict,
        checkpoints: Option<&dyn Checkpoints>,
        context: &Context,
    ) -> Result<(Network, History)> {
        let verdict = |network: &Network| {
            (stopping.count() > 0)
                .then(|| self.outputs(network, stopping, context).map(|outputs| validate(&outputs)))
                .transpose()
        };
        let (per_epoch, mut state) =
            (dataset.count().div_ceil(self.batch), self.resume(descent, checkpoints, context)?);
        let (task, total) = (context.task("Training", 0, Unit::Items), self.epochs * per_epoch);
        let mut validating = Duration::ZERO;
        match state.steps {
            0 if self.starts_trained => {
                let started = Instant::now();
                state.history.start = verdict(&state.best)?;
                validating = started.elapsed();
            }
            0 => {}
            steps => state.history.resumed_at = Some(steps as f64 / per_epoch as f64),
        }
        let (started, resumed, mut shown) = (Instant::now(), state.progress, 0);
        let (mut order, mut next_save, mut remarked) = (Vec::new(), started + SAVE_EVERY, started);
        task.set_total(100);
        while state.progress < 1.0 {
            context.check()?;
            let (epoch, batch) = (state.steps / per_epoch, state.steps % per_epoch);
            if batch == 0 || order.is_empty() {
                order = (0..dataset.count()).collect();
                order.shuffle(&mut context.rng(&format!("epoch {epoch}")));
            }
            let rows = &order[batch * self.batch..order.len().min((batch + 1) * self.batch)];
            let step = self.step(state.progress + 0.5 / total as f64, state.steps, context);
            let loss = state.descent.step(dataset, rows, step, context.device())?;
            (state.steps, state.tally) = (state.steps + 1, (state.tally.0 + loss, state.tally.1 + rows.len()));

            let by_clock = self.deadline.map_or(0.0, |deadline| {
                let budget = deadline.saturating_duration_since(started).saturating_sub(validating);
                resumed + (1.0 - resumed) * started.elapsed().as_secs_f64() / budget.as_secs_f64().max(1e-9)
            });
            state.progress = (state.steps as f64 / total as f64).max(by_clock).max(state.progress).min(1.0);
            let (mean, ends_epoch) =
                (state.tally.0 / state.tally.1 as f64, batch + 1 == per_epoch || state.progress == 1.0);
            // A trained network can be very sure of a mistake, and a few batches can be unlucky.
            if !mean.is_finite()
                || mean > self.chance_loss * if ends_epoch && !self.starts_trained { 10.0 } else { 1000.0 }
            {
                return Err(self.diverged(epoch));
            }
            if ends_epoch {
                let started = Instant::now();
                let held_out = verdict(state.descent.network())?;
                if held_out.is_some_and(|verdict| !verdict.loss.is_finite()) {
                    return Err(self.diverged(epoch));
                }
                validating = started.elapsed();
                state.history.was_hurried = state.progress == 1.0 && state.steps < total;
                state.end_epoch(
                    Epoch { epoch: state.steps as f64 / per_epoch as f64, training: mean, held_out },
                    self.patience,
                );
            }
            let done = (100.0 * state.progress) as u64;
            if done > shown || remarked.elapsed() > Duration::from_secs(1) {
                remarked = Instant::now();
                let last = state.history.epochs.last().and_then(|epoch| epoch.held_out);
                let held_out = last.map(|verdict| format!(", held out {:.3}", verdict.loss)).unwrap_or_default();
                task.remark(&format!("epoch {}, loss {mean:.3}{held_out}", epoch + 1));
                task.advance(done - std::mem::replace(&mut shown, done));
            }
            if let Some(checkpoints) = checkpoints.filter(|_| Instant::now() >= next_save) {
                let started = Instant::now();
                checkpoints.save(&archive::write(&state)?)?;
                next_save = Instant::now() + SAVE_EVERY.max(40 * started.elapsed());
            }
        }
        let is_finite = state.best.parameters().iter().all(|tensor| tensor.iter().all(|weight| weight.abs() < 1e15));
        if is_finite { Ok((state.best, state.history)) } else { Err(self.diverged(state.history.epochs.len() - 1)) }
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
    fn outputs(&self, network: &Network, dataset: &dyn Dataset, context: &Context) -> Result<Vec<f32>> {
        let runner = Runner::new(network, context.device())?;
        runner.map_chunks(dataset.count(), |rows| {
            context.check()?;
            let mut inputs = dataset.inputs(&Vec::from_iter(rows.clone()), None, runner.inputs, !runner.is_parallel)?;
            if let Some(attack) = self.attack {
                let weakness = |row: usize, outputs: &mut [f32]| dataset.weakness(rows.start + row, outputs);
                inputs = attack.run(&runner, &inputs, dataset.bounds(), weakness, context)?;
            }
            runner.engine.outputs(inputs)
        })
    }

    /// The state of the same run if a checkpoint holds it, and otherwise a fresh one.
    fn resume(
        &self,
        descent: TrainingState,
        checkpoints: Option<&dyn Checkpoints>,
        context: &Context,
    ) -> Result<State> {
        let (key, best) =
            (archive::digest(&(self, &descent, context.seed(), env!("CARGO_PKG_VERSION")))?, descent.network.clone());
        let mut stored = None;
        let fits = |state: &State| state.key == key && state.descent.is_like(&descent) && state.best.is_like(&best);
        let mut take = |bytes: Vec<u8>| match Archive::open(bytes).and_then(Archive::read::<State>) {
            Ok(state) if fits(&state) => {
                stored = Some(state);
                Found::ThisRun
            }
            Ok(_) => Found::AnotherRun,
            Err(_) => Found::Nothing,
        };
        checkpoints.iter().for_each(|checkpoints| checkpoints.load(&mut take));
        Ok(stored.unwrap_or(State {
            key,
            descent,
            best,
            history: History::default(),
            steps: 0,
            progress: 0.0,
            tally: (0.0, 0),
        }))
    }

    fn diverged(&self, epoch: usize) -> Error {
        Error::input(format!("the loss diverged in epoch {}", epoch + 1)).help(format!(
            "lower the learning rate, as with --set learning_rate_init={:.0e}",
            (self.rate / 10.0).min(0.001)
        ))
    }
}

impl State {
    fn end_epoch(&mut self, epoch: Epoch, patience: usize) {
        let History { start, epochs, kept, .. } = &mut self.history;
        let lowest = kept.map_or(*start, |kept| epochs[kept].held_out);
        if epoch.held_out.zip(lowest).is_none_or(|(own, lowest)| own.loss < lowest.loss) {
            (*kept, self.best) = (Some(epochs.len()), self.descent.network.clone());
        }
        epochs.push(epoch);
        if epochs.len() - kept.map_or(0, |kept| kept + 1) >= patience {
            self.progress = 1.0;
        }
        self.tally = (0.0, 0);
    }
}
