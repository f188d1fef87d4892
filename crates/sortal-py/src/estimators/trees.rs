use std::hint::select_unpredictable;

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rayon::prelude::*;
use sortal::models::descent::{descend, walkers_per_block};
use sortal::models::{self, Boosting, Growth, Nodes};

use super::{Fitted, Flat};
use crate::job::{Job, from_json};
use crate::matrix::Examples;

/// Binned columns, from which trees are grown.
#[pyclass(frozen, module = "sortal._native")]
pub struct Grower(models::Grower);

#[pymethods]
impl Grower {
    #[new]
    fn new(py: Python, examples: Examples, max_bins: usize) -> PyResult<Self> {
        examples.run(py, 0, |problem, _| models::Grower::new(problem, max_bins).map(Self))
    }

    /// The fields of [`Nodes`].
    fn grow<'py>(
        &self,
        py: Python<'py>,
        growth: &str,
        labels: PyReadonlyArray1<u32>,
        weights: PyReadonlyArray1<f64>,
        classes: usize,
        seed: u64,
    ) -> PyResult<(Flat<'py, u32>, Flat<'py, f32>, Flat<'py>, usize)> {
        let growth = from_json::<Growth>(growth)?;
        let labels = labels.as_slice()?;
        let weights = weights.as_slice()?;
        let Nodes { splits, thresholds, sums, depth } =
            Job::seeded(seed).run(py, |context| self.0.grow(&growth, labels, weights, classes, context))?;
        Ok((splits.into_flattened().into_pyarray(py), thresholds.into_pyarray(py), sums.into_pyarray(py), depth))
    }
}

/// Boosts until the loss of the `watched` rows stops falling. Returns the losses too.
#[pyfunction]
pub fn boost(
    py: Python,
    examples: Examples,
    watched: Examples,
    settings: &str,
    patience: usize,
    tol: f64,
    seed: u64,
) -> PyResult<(Fitted, models::Losses)> {
    let settings: Boosting = from_json(settings)?;
    let (model, losses) = watched.with(|watched| {
        examples.run(py, seed, |problem, context| settings.fit_watching(problem, watched, patience, tol, context))
    })?;
    Ok((Fitted { model: model.into(), cols: examples.cols() }, losses))
}

/// Each row's sum, over scikit-learn's trees, of its leaf's values. A tree is its nodes and their values.
/// `layout` has the words in a node, and the places of its children, its feature and its threshold.
#[pyfunction]
pub fn leaf_sums<'py>(
    py: Python<'py>,
    x: PyReadonlyArray2<f32>,
    trees: Vec<(PyReadonlyArray1<i64>, PyReadonlyArray1<f64>)>,
    layout: (usize, [usize; 4]),
    classes: usize,
) -> PyResult<Flat<'py>> {
    let (width, [left, right, feature, threshold]) = layout;
    let (rows, cols, x) = (x.shape()[0], x.shape()[1], x.as_slice()?);
    let trees = trees.iter().map(|(nodes, values)| Ok((nodes.as_slice()?, values.as_slice()?)));
    let trees = trees.collect::<PyResult<Vec<_>>>()?;
    let block = walkers_per_block(rows, cols);
    let sums = Job::default().run(py, |context| {
        let mut sums = vec![0.0; rows * classes];
        sums.par_chunks_mut(block * classes).zip(x.par_chunks(block * cols)).try_for_each(|(sums, x)| {
            let walkers = &mut Vec::new();
            for (nodes, values) in &trees {
                let step = |row: usize, node: usize| {
                    let node = &nodes[node * width..][..width];
                    let passes =
                        f64::from(x[row * cols + node[feature] as usize]) <= f64::from_bits(node[threshold] as u64);
                    select_unpredictable(passes, node[left], node[right]) as usize
                };
                descend(walkers, x.len() / cols, 0, |node| nodes[node * width + left] < 0, step);
                for &[row, leaf] in &*walkers {
                    let own = &values[leaf as usize * classes..][..classes];
                    sums[row as usize * classes..].iter_mut().zip(own).for_each(|(sum, value)| *sum += value);
                }
            }
            context.check()
        })?;
        Ok(sums)
    })?;
    Ok(sums.into_pyarray(py))
}
