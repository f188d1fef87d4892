//! A multi-layer perceptron on any features. With several labels, the heads share its hidden layers.

use serde::{Deserialize, Serialize};
use sortal_core::Result;
use sortal_core::matrix::{Dense, Matrix};
use xxhash_rust::xxh3::Xxh3;

use super::{Criterion, NetworkKind, Recipe, RowDataset};
use crate::models::Multiclass;
use crate::models::heads::Heads;
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, Scorer, Size, Validating, WarmStart};
use crate::split::Targets;

/// The setting that carries the size of an attack to train against.
const ADVERSARIAL: &str = "adversarial";

/// It deserialises from the settings that `docs/networks.md` lists for `mlp`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Params")]
pub struct Mlp(Recipe);

#[derive(Clone, Serialize, Deserialize)]
pub struct MlpModel(Heads);

impl TryFrom<Params> for Mlp {
    type Error = sortal_core::Error;

    fn try_from(mut params: Params) -> Result<Self> {
        let epsilon = params.shift_remove(ADVERSARIAL).and_then(|value| value.as_f64());
        Recipe::new(NetworkKind::Mlp, &params, epsilon).map(Self)
    }
}

impl Default for Mlp {
    fn default() -> Self {
        Self::try_from(Params::new()).expect("no setting is needed")
    }
}

impl Mlp {
    /// The settings that it is made from.
    pub(crate) fn params(recipe: &Recipe) -> Params {
        let mut params = recipe.given().clone();
        params.extend(recipe.epsilon.map(|epsilon| (ADVERSARIAL.into(), epsilon.into())));
        params
    }

    /// From a problem for each head.
    fn dataset<'a>(&self, x: &'a Matrix, heads: &[Problem<'a>], first: &Problem<'a>) -> RowDataset<'a> {
        let targets = heads.iter().map(|head| Targets::independent(head.labels.into(), head.weights.into()));
        RowDataset {
            x,
            criterion: Criterion::new(targets.collect(), first.classes, self.0.loss()),
            bounds: first.bounds,
        }
    }
}

/// Of all that a run depends on besides its settings and its starting weights.
fn fingerprint(problems: [&[Problem]; 2], budget: &Budget) -> u64 {
    let mut hash = Xxh3::with_seed(budget.deadline.is_some().into());
    let mut entries: Vec<u32> = Vec::new();
    for heads in problems.into_iter().filter(|heads| !heads.is_empty()) {
        for row in 0..heads[0].x.rows() {
            entries.clear();
            heads[0].x.for_each_entry(row, |col, value| entries.extend([col as u32, value.to_bits()]));
            hash.update(bytemuck::cast_slice(&entries));
        }
        for head in heads {
            hash.update(bytemuck::cast_slice(head.labels));
            hash.update(bytemuck::cast_slice(head.weights));
        }
    }
    hash.digest()
}

impl Learner for Mlp {
    type Model = MlpModel;

    fn from_params(params: &Params) -> Result<Self> {
        params.clone().try_into()
    }

    fn validating(&self) -> Validating {
        Validating { stopping_rows: self.0.stopping_rows(), fold_models: Some(self.0.folds()) }
    }

    /// A recipe is checked when it is made.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Early stopping takes the place of tuning.
    fn grids(&self, _: &Problem, _: &Params) -> Vec<Grid> {
        Vec::new()
    }

    fn cost(&self, size: &Size, _: Option<&Self>) -> f64 {
        let widths = self.0.hidden_widths();
        let layers = [size.cols].into_iter().chain(widths.iter().map(|&width| width as f64));
        let sides = Vec::from_iter(layers.chain([size.outputs() * size.heads]));
        let weights: f64 = sides.windows(2).map(|pair| pair[0] * pair[1]).sum();
        // The heads share one network.
        self.0.epochs(size.rows as usize) as f64 * size.rows * (1500.0 + 0.15 * weights) / size.heads
    }

    fn fit_with(
        &self,
        training: &Problem,
        validation: Option<&Problem>,
        _: &mut WarmStart,
        budget: &Budget,
    ) -> Result<MlpModel> {
        self.fit_heads(Multiclass::Native, [&[*training], validation.copied().as_slice()], &mut [], budget)
            .map(MlpModel)
    }

    fn fit_heads(
        &self,
        _: Multiclass,
        problems: [&[Problem]; 2],
        _: &mut [WarmStart],
        budget: &Budget,
    ) -> Result<Heads> {
        let [training, validation] = problems;
        let first = &training[0];
        let no_rows = first.x.select(&[]);
        let validation = self.dataset(validation.first().map_or(&no_rows, |head| head.x), validation, first);
        let training = self.dataset(first.x, training, first);
        let (body, described) = self.0.body(training.entrance()?, budget.context)?;
        let network = body.then_scores(training.criterion.outputs())?;
        let fingerprint = if budget.checkpoints.is_some() { fingerprint(problems, budget) } else { 0 };
        self.0.train(
            (network, described),
            [(&training, &training.criterion), (&validation, &validation.criterion)],
            fingerprint,
            budget,
        )
    }
}

impl Scorer for MlpModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        self.0.scores(x).swap_remove(0)
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        self.0.check(features, 1, classes)
    }
}
