//! Naive Bayes: within a class the columns are taken to be independent, so the score is the log
//! prior plus one log likelihood per column. A missing value adds nothing.

mod column;
mod model;
mod rows;

use serde::{Deserialize, Serialize};
use sortal_core::Result;

use super::columns::map_columns;
use super::learner::{Budget, Grid, Learner, Params, Problem, Walk, WarmStart, log_priors, require};
use crate::features::FeatureKind;
use column::{Summary, Tallies};
pub use model::BayesModel;

/// What the columns of numbers are taken to be. Columns of categories are always categorical.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    /// Numbers are normal, and words are counts.
    Mixed,
    Gaussian,
    /// Counts; a column with negative values is shifted up to 0.
    Multinomial,
    /// Above a threshold or not.
    Bernoulli,
    /// Each value is a category; many values are binned.
    Categorical,
}

/// The settings of naive Bayes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NaiveBayes {
    pub distribution: Distribution,
    /// Laplace smoothing: added to every count.
    pub alpha: f64,
    /// The share of the largest column's variance that is added to every variance.
    pub var_smoothing: f64,
    /// The share of its own column's variance that is added to a variance.
    pub var_floor: f64,
    /// The Bernoulli threshold; without it, each column's mean.
    pub binarize: Option<f64>,
    /// Each class's share, if not as in the training rows.
    #[serde(alias = "class_prior")]
    pub priors: Option<Vec<f64>>,
}

impl Default for NaiveBayes {
    fn default() -> Self {
        Self {
            distribution: Distribution::Mixed,
            alpha: 1.0,
            var_smoothing: 1e-9,
            var_floor: 0.0,
            binarize: None,
            priors: None,
        }
    }
}

impl NaiveBayes {
    fn distribution_of(&self, kind: FeatureKind) -> Distribution {
        match (kind, self.distribution) {
            (FeatureKind::Category { .. }, _) => Distribution::Categorical,
            (FeatureKind::Number, Distribution::Mixed) => Distribution::Gaussian,
            (FeatureKind::Count, Distribution::Mixed) => Distribution::Multinomial,
            (FeatureKind::Count, Distribution::Categorical) => Distribution::Bernoulli,
            (_, distribution) => distribution,
        }
    }
}

impl Learner for NaiveBayes {
    type Model = BayesModel;

    fn validate(&self) -> Result<()> {
        let is_sound = [self.alpha, self.var_smoothing, self.var_floor].iter().all(|value| (0.0..1e20).contains(value));
        require(
            is_sound && self.binarize.is_none_or(|value| value.abs() < 1e30),
            "alpha, var_smoothing and var_floor must be finite and not negative",
        )
    }

    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid> {
        let are_gaussian: Vec<bool> = (0..problem.x.cols())
            .map(|col| self.distribution_of(problem.kind(col)) == Distribution::Gaussian)
            .collect();
        let mut grids = Vec::new();
        if are_gaussian.contains(&false) {
            grids.push(Grid::new("alpha", [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0], Walk::From(4)));
        }
        if are_gaussian.contains(&true) && !fixed.contains_key("var_smoothing") {
            grids.push(Grid::new("var_floor", [1e-6, 1e-3, 0.01, 0.1, 0.3, 1.0], Walk::From(2)));
            grids.push(Grid::new("var_smoothing", [0.0, 0.003, 0.03, 0.1, 0.3], Walk::From(0)));
        }
        grids
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<BayesModel> {
        context.check()?;
        self.fit_counts(&self.count(problem))
    }
}

impl NaiveBayes {
    pub fn count(&self, problem: &Problem) -> BayesCounts {
        let distribution = |col: usize| self.distribution_of(problem.kind(col));
        let is_uniform = (1..problem.x.cols()).all(|col| distribution(col) == distribution(0));
        if let Some(columns) = is_uniform.then(|| rows::summaries(problem, distribution(0))).flatten() {
            return BayesCounts { totals: problem.class_totals(), columns };
        }
        let tallies = Tallies::new(problem);
        let columns = map_columns(problem.x, |col, entries| match distribution(col) {
            Distribution::Mixed | Distribution::Gaussian => tallies.normal(entries),
            Distribution::Multinomial => tallies.counts(entries),
            Distribution::Bernoulli => tallies.above(entries, self.binarize),
            Distribution::Categorical => tallies.levels(entries, problem.kind(col)),
        });
        BayesCounts { totals: problem.class_totals(), columns }
    }

    pub fn fit_counts(&self, counts: &BayesCounts) -> Result<BayesModel> {
        Ok(BayesModel::new(self, log_priors(&self.priors, &counts.totals)?, &counts.columns))
    }
}

/// All that naive Bayes needs of some rows. Those of two sets of rows merge exactly.
#[derive(Clone, Serialize, Deserialize)]
pub struct BayesCounts {
    /// The weight of each class.
    pub totals: Vec<f64>,
    columns: Vec<Summary>,
}

impl BayesCounts {
    /// The counts of other rows, by the same levels.
    pub(crate) fn of_other(&self, problem: &Problem) -> Self {
        let tallies = Tallies::new(problem);
        let columns = map_columns(problem.x, |col, entries| tallies.like(entries, &self.columns[col]));
        Self { totals: problem.class_totals(), columns }
    }

    pub fn merge(mut self, other: &Self) -> Self {
        sortal_core::kernels::add_scaled(&mut self.totals, 1.0, &other.totals);
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, more)| own.merge(more));
        self
    }

    /// For each column in turn, rows of one number per class: the means and the variances, the
    /// sums, or the weight at each level.
    pub fn table(&self) -> Vec<f64> {
        let mut table = Vec::new();
        self.columns.iter().for_each(|column| column.tabulate(&mut table));
        table
    }
}
