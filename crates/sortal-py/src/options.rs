//! Keyword options, which arrive as JSON. Python has checked which of them a function takes.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde::Deserialize;
use sortal::options::{General, Hardware, Reading, Revising, Scoring, Training};
use sortal::{Context, Costs, Decisions, Destination, Ordeal, Reader, Result, Trainer};

use crate::job::{Job, from_json, from_value};

#[derive(Deserialize)]
#[serde(untagged)]
pub enum CostSource {
    File(PathBuf),
    Matrix { classes: Vec<String>, values: Vec<Vec<f64>> },
}

impl CostSource {
    pub fn read(&self) -> Result<Costs> {
        match self {
            Self::File(path) => Costs::read(path),
            Self::Matrix { classes, values } => Costs::new(classes, values.clone()),
        }
    }
}

/// Those that name a file, or a part of one.
#[derive(Deserialize)]
pub struct Files {
    costs: Option<CostSource>,
    checkpoint: Option<PathBuf>,
    pub test_sheet: Option<String>,
}

pub struct Options {
    general: General,
    hardware: Hardware,
    reading: Reading,
    pub training: Training,
    decisions: Decisions,
    pub ordeal: Ordeal,
    pub scoring: Scoring,
    pub revising: Revising,
    pub files: Files,
}

impl Options {
    pub fn parse(text: &str) -> PyResult<Self> {
        let mut keywords: serde_json::Value = from_json(text)?;
        let files = from_value(&keywords)?;
        keywords["costs"].take();
        Ok(Self {
            general: from_value(&keywords)?,
            hardware: from_value(&keywords)?,
            reading: from_value(&keywords)?,
            training: from_value(&keywords)?,
            decisions: from_value(&keywords)?,
            ordeal: from_value(&keywords)?,
            scoring: from_value(&keywords)?,
            revising: from_value(&keywords)?,
            files,
        })
    }

    fn new_job(&self, caches: bool) -> Job {
        let context = self.general.context(caches).with_device(self.hardware.device);
        Job { context, threads: self.general.threads, shows_progress: !self.general.quiet }
    }

    pub fn job(&self) -> Job {
        self.new_job(false)
    }

    /// For work that may see the same pictures again.
    pub fn caching_job(&self) -> Job {
        self.new_job(true)
    }

    pub fn reader(&self, reader: Reader) -> Result<Reader> {
        reader.options(self.reading.clone())
    }

    pub fn decisions(&self) -> Result<Decisions> {
        Ok(Decisions { costs: self.files.costs.as_ref().map(CostSource::read).transpose()?, ..self.decisions.clone() })
    }

    pub fn trainer(&self, context: &Context) -> Result<Trainer> {
        let trainer =
            Trainer::default().options(self.training.clone()).decisions(self.decisions()?).context(context.clone());
        Ok(match &self.files.checkpoint {
            Some(path) => trainer.checkpoint(Destination::checkpoint(path)?),
            None => trainer,
        })
    }
}
