//! The whole job: train, predict, evaluate, and the rest of the commands.

use std::path::PathBuf;

use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;
use sortal::matrix::Dense;
use sortal::options::Explaining;
use sortal::{Context, Data, Embedder, Fact, Reader, Result, Trained};

use crate::inputs::{Rows, Source};
use crate::job::{Job, exception, from_json, keyword, message};
use crate::matrix::to_numpy;
use crate::options::Options;
use crate::results::{Outcome, Page, messages, predictions};

type Notices = Vec<(String, String)>;
type Facts = Vec<(&'static str, String)>;

#[pyclass(frozen, module = "sortal._native")]
pub struct Model(pub sortal::Model);

impl Model {
    pub fn with_outcome(Trained { model, evaluation, .. }: Trained) -> (Self, Outcome) {
        let outcome = Outcome::of_model(&model, evaluation);
        (Self(model), outcome)
    }

    fn to_score(&self, rows: Rows, options: &Options, context: &Context) -> Result<Data> {
        let data = rows.read(&options.reader(self.0.reader())?)?;
        if options.scoring.unseen { self.0.unseen(data, context) } else { Ok(data) }
    }
}

/// Training rows, and those to calibrate and to test on if they are given.
pub struct Parts(Rows, Option<Rows>, Option<Rows>);

pub type Sources<'py> = (Source<'py>, Option<Source<'py>>, Option<Source<'py>>);

impl Parts {
    pub fn new((training, validation, test): Sources) -> PyResult<Self> {
        let rows = |source: Option<Source>| source.map(|source| source.rows()).transpose();
        Ok(Self(training.rows()?, rows(validation)?, rows(test)?))
    }

    pub fn read(self, options: &Options) -> Result<Data> {
        let reader = options.reader(Reader::default())?;
        let mut data = self.0.read(&reader)?;
        let mut reader = reader.for_test_of(&data);
        if let Some(rows) = self.1 {
            data = data.with_validation(rows.read(&reader)?);
        }
        if let Some(sheet) = &options.files.test_sheet {
            reader = reader.sheet(sheet);
        }
        if let Some(rows) = self.2 {
            data = data.with_test(rows.read(&reader)?);
        }
        Ok(data)
    }
}

fn facts(facts: Vec<Fact>) -> Facts {
    facts.into_iter().map(|fact| (fact.topic, fact.respelled(keyword))).collect()
}

#[pyfunction]
pub fn train(py: Python, sources: Sources, options: &str) -> PyResult<(Model, Outcome)> {
    let parts = Parts::new(sources)?;
    let options = Options::parse(options)?;
    options
        .caching_job()
        .run(py, |context| {
            let trainer = options.trainer(context)?;
            trainer.train(parts.read(&options)?).inspect(|_| trainer.discard_checkpoint())
        })
        .map(Model::with_outcome)
}

/// The vectors, the names of their rows and columns, and what to warn of.
type Embedded<'py> = (Bound<'py, PyArray2<f32>>, Vec<String>, Vec<String>, Notices);

#[pyfunction]
pub fn embed<'py>(py: Python<'py>, source: Source, options: &str) -> PyResult<Embedded<'py>> {
    let rows = source.rows()?;
    let options = Options::parse(options)?;
    let (vectors, ids, names, notices) = options.caching_job().run(py, |context| {
        let data = rows.read_with(&options.reader(Reader::default())?, |reader, path| reader.unlabelled(path))?;
        let features = &options.training.features;
        let embedder = Embedder::with_dtype(&data, &features.choices(), features.dtype, context)?;
        let rows = embedder.rows();
        let width = embedder.names().len();
        let mut values = vec![0.0; rows * width];
        let mut ids = Vec::new();
        let mut notices = messages(embedder.notices());
        for batch in embedder.batches(context) {
            let batch = batch?;
            // Fresh memory is slow to touch, so the threads share that.
            let out = &mut values[ids.len() * width..];
            let more = batch.vectors.values();
            sortal_core::kernels::par_update(&mut out[..more.len()], more, |_, value| value);
            ids.extend(batch.ids);
            notices.extend(batch.problems.iter().map(|problem| ("unreadable".into(), message(problem))));
        }
        Ok((Dense::new(rows, width, values), ids, embedder.names().to_vec(), notices))
    })?;
    Ok((to_numpy(py, vectors)?, ids, names, notices))
}

#[pyfunction]
pub fn audit(py: Python, source: Source, options: &str) -> PyResult<Outcome> {
    let rows = source.rows()?;
    let options = Options::parse(options)?;
    options.job().run(py, |context| {
        let data = rows.read(&options.reader(Reader::default().columns_only())?)?;
        sortal::audit(data, options.training.calibrating.calibration, &options.decisions()?, context)
            .map(Outcome::of_audit)
    })
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        sortal::Model::from_bytes(bytes.into()).map(Self).map_err(exception)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(exception)?,))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        Job::default().run(py, |_| sortal::Model::load(path).map(Self))
    }

    /// On all rows, and without figures.
    #[staticmethod]
    fn fit(py: Python, source: Source, options: &str) -> PyResult<(Self, Notices)> {
        let parts = Parts::new((source, None, None))?;
        let options = Options::parse(options)?;
        let (model, notices) = options.job().run(py, |context| options.trainer(context)?.fit(parts.read(&options)?))?;
        Ok((Self(model), messages(&notices)))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        Job::default().run(py, |_| self.0.save(path))
    }

    fn classes(&self) -> &[String] {
        self.0.classes()
    }

    fn label_type(&self) -> String {
        json!(self.0.label_type()).as_str().unwrap_or("text").into()
    }

    fn columns(&self) -> Vec<&str> {
        self.0.columns().collect()
    }

    fn is_headerless(&self) -> bool {
        self.0.is_headerless()
    }

    fn takes_pictures(&self) -> bool {
        self.0.takes_pictures()
    }

    fn facts(&self) -> Facts {
        facts(self.0.facts())
    }

    fn describe(&self, details: bool) -> String {
        self.0.describe(details).to_string()
    }

    fn stored_outcome(&self) -> Option<Outcome> {
        self.0.evaluation().map(|evaluation| Outcome::of_model(&self.0, evaluation.clone()))
    }

    fn predict<'py>(&self, py: Python<'py>, source: Source, options: &str) -> PyResult<(Bound<'py, PyDict>, Notices)> {
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        let mut predicted = Vec::new();
        let mut notices = Vec::new();
        options.caching_job().run(py, |context| {
            let reader = options.reader(self.0.reader())?;
            rows.batches(&reader)?.try_for_each(|data| {
                let data = data?;
                notices.extend(messages(data.notices()));
                self.0.predict(&data, context).map(|more| predicted.extend(more))
            })
        })?;
        Ok((predictions(py, &predicted, self.0.classes().len())?, notices))
    }

    fn evaluate(&self, py: Python, source: Source, options: &str) -> PyResult<Outcome> {
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        let evaluation = options
            .caching_job()
            .run(py, |context| self.0.evaluate(self.to_score(rows, &options, context)?, context))?;
        Ok(Outcome::of_model(&self.0, evaluation))
    }

    /// The command's JSON, the sentences to show, the page, and the notices.
    fn explain(
        &self,
        py: Python,
        source: Source,
        training: Option<Source>,
        options: &str,
    ) -> PyResult<(String, Facts, Page, Notices)> {
        let limit = from_json::<Explaining>(options)?.limit.map_or(usize::MAX, Into::into);
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        let training = training.map(|source| source.rows()).transpose()?;
        options.job().run(py, |context| {
            let reader = options.reader(self.0.reader())?;
            let mut all = Vec::new();
            let mut notices = Vec::new();
            for data in rows.batches(&reader)? {
                let data = data?;
                notices.extend(messages(data.notices()));
                all.extend(self.0.explain(&data, limit - all.len(), context)?);
                if all.len() == limit {
                    break;
                }
            }
            notices.extend(
                all.iter()
                    .filter_map(|it| Some(("unreadable".into(), message(it.prediction.problem.as_ref()?))))
                    .take(5),
            );
            let shown = all.len().min(sortal::MAX_REPORTED);
            training.map(|rows| self.0.show_nearest(&mut all[..shown], &rows.read(&self.0.reader())?)).transpose()?;
            let facts =
                all.iter().take(5).flat_map(sortal::Explanation::facts).map(|fact| (fact.topic, fact.text)).collect();
            Ok((json!(all).to_string(), facts, Page::new(self.0.explanation_report(&all)?), notices))
        })
    }

    /// The same for a shift.
    fn shift(&self, py: Python, source: Source, options: &str) -> PyResult<(String, Facts, Page, Notices)> {
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        let shift = options.job().run(py, |context| {
            let reader = options.reader(self.0.reader())?.optional_labels();
            self.0.shift(rows.read_with(&reader, |reader, path| reader.read_with_optional_labels(path))?, context)
        })?;
        Ok((
            json!(shift).to_string(),
            facts(shift.facts()),
            Page::new(self.0.shift_report(&shift, "model.sortal").map_err(exception)?),
            messages(&shift.notices),
        ))
    }

    /// The same for a stress test.
    fn stress(&self, py: Python, source: Source, options: &str) -> PyResult<(String, Facts, Page, Notices)> {
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        options.job().run(py, |context| {
            let stress = self.0.stress(self.to_score(rows, &options, context)?, &options.ordeal, context)?;
            Ok((
                json!(stress).to_string(),
                facts(stress.facts()),
                Page::new(self.0.stress_report(&stress)?),
                messages(&stress.notices),
            ))
        })
    }

    /// The new model, the effect as the command's JSON, and the notices.
    fn with_policy(&self, py: Python, options: &str) -> PyResult<(Self, String, Notices)> {
        let options = Options::parse(options)?;
        options.job().run(py, |_| {
            let model = if options.revising.reset { self.0.without_policy() } else { self.0.clone() }
                .with_policy(&options.decisions()?)?;
            let change = model.change_from(&self.0);
            Ok((Self(model), json!(change).to_string(), messages(&change.notices)))
        })
    }
}
