//! What a long job needs from its caller: a seed, somewhere to report progress, and a way to stop.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use crate::{Error, ErrorKind, Result};

/// The one random generator; its stream is the same on every platform.
pub type Rng = rand::rngs::ChaCha8Rng;

/// A draw from the standard normal distribution (Box and Muller, 1958).
pub fn normal(rng: &mut Rng) -> f32 {
    let [radius, turn]: [f32; 2] = rng.random();
    (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f32::consts::TAU * turn).cos()
}

/// What a stage of work counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Items,
    Bytes,
}

/// Shows progress. The library itself never prints.
pub trait Progress: Send + Sync {
    /// A stage begins; it ends when the meter is dropped.
    fn begin(&self, stage: &str, unit: Unit) -> Box<dyn Meter>;
}

/// The progress of one stage.
pub trait Meter: Send + Sync {
    fn set_total(&self, total: u64);
    fn advance(&self, amount: u64);
    /// A few words on how it is going, in place of the last.
    fn remark(&self, _text: &str) {}
}

/// Where networks run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Cpu,
    /// Needs the cargo feature `gpu`.
    Gpu,
}

/// Seed, device, cache, progress and cancellation of a job. Clones share the cancellation.
#[derive(Clone, Default)]
pub struct Context {
    seed: u64,
    device: Device,
    cache: Option<Arc<Path>>,
    progress: Option<Arc<dyn Progress>>,
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Context {
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn with_device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Keeps pretrained networks' vectors in this folder, and takes them from there.
    pub fn with_cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: folder.map(Arc::from), ..self }
    }

    pub fn with_progress(self, progress: impl Progress + 'static) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// The same job, which now ends with [`ErrorKind::OutOfTime`] after `deadline`.
    pub fn until(&self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn cache(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    /// A generator for one `purpose`, so that drawing more for one never shifts another.
    pub fn rng(&self, purpose: &str) -> Rng {
        let mut rng = Rng::seed_from_u64(self.seed);
        rng.set_stream(xxhash_rust::xxh3::xxh3_64(purpose.as_bytes()));
        rng
    }

    /// Makes the job end with [`ErrorKind::Cancelled`] at its next step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the job was cancelled or is out of time.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "stopped on request"));
        }
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            Err(Error::new(ErrorKind::OutOfTime, "the time limit passed"))
        } else {
            Ok(())
        }
    }

    /// Begins a stage of `total` units.
    pub fn task(&self, stage: &str, total: u64, unit: Unit) -> Task {
        let task = Task(self.progress.as_ref().map(|progress| progress.begin(stage, unit)));
        task.set_total(total);
        task
    }
}

/// A stage of work, which ends when this is dropped.
#[derive(Default)]
pub struct Task(Option<Box<dyn Meter>>);

impl Task {
    pub fn set_total(&self, total: u64) {
        if let Some(meter) = &self.0 {
            meter.set_total(total);
        }
    }

    pub fn advance(&self, amount: u64) {
        if let Some(meter) = &self.0 {
            meter.advance(amount);
        }
    }

    pub fn remark(&self, text: &str) {
        if let Some(meter) = &self.0 {
            meter.remark(text);
        }
    }
}

/// Sets how many threads this process works with. Call it once, before any work.
pub fn set_threads(threads: usize) -> Result<()> {
    let built = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    built.map_err(|cause| Error::input(format!("cannot start {threads} threads: {cause}")))
}
