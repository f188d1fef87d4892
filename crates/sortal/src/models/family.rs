//! The list of classifiers.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::flags::{MODEL, SET};
use sortal_core::{Error, Result};

use super::heads::Heads;
use super::learner::{Budget, Grid, Learner, Params, Problem, Scorer, Size, Validating, WarmStart};
use super::*;
use crate::features::Style::{self, Scaled, Typed};
use crate::words::quoted;

/// The vocabulary sizes for models that keep features sparse, that have a weight for each feature and
/// hidden unit, that write features out, and that also pay for each one in every node or pair.
const SPARSE: usize = 200_000;
const LAYER: usize = 4000;
const DENSE: usize = 1000;
const COSTLY: usize = 300;

pub(crate) static FAMILIES: &[Family] = &[
    Family::of::<Logistic>("logistic", Scaled, SPARSE),
    Family::of::<Perceptron>("perceptron", Scaled, SPARSE),
    Family::of::<LinearSvm>("linear-svm", Scaled, SPARSE),
    Family::of::<Svm>("svm", Scaled, SPARSE),
    Family::of::<Lda>("lda", Scaled, DENSE),
    Family::of::<Qda>("qda", Scaled, COSTLY),
    Family::of::<Mixture>("mixture", Scaled, COSTLY),
    Family::naive_bayes("naive-bayes", "mixed"),
    Family::naive_bayes("gaussian-nb", "gaussian"),
    Family::naive_bayes("multinomial-nb", "multinomial"),
    Family::naive_bayes("bernoulli-nb", "bernoulli"),
    Family::naive_bayes("categorical-nb", "categorical"),
    Family::of::<Knn>("knn", Scaled, SPARSE),
    Family::of::<Tree>("tree", Typed, DENSE),
    Family::of::<Forest>("forest", Typed, COSTLY),
    Family::of::<Boosting>("boosting", Typed, COSTLY),
    Family::of::<Mlp>("mlp", Scaled, LAYER),
];

/// The families whose models keep the features of training rows.
pub(crate) const HOLDING_ROWS: [&str; 2] = ["svm", "knn"];

/// The names that [`crate::Trainer::model`] takes, besides `auto`.
pub fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().map(|family| family.name).chain(super::network::NetworkKind::OF_PICTURES.map(|kind| kind.name()))
}

macro_rules! fitted {
    ($($variant:ident($model:ty)),* $(,)?) => {
        /// A fitted classifier of any kind.
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Fitted {
            $($variant($model)),*
        }

        impl std::ops::Deref for Fitted {
            type Target = dyn Scorer;
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(model) => model),*
                }
            }
        }

        $(impl From<$model> for Fitted {
            fn from(model: $model) -> Self {
                Self::$variant(model)
            }
        })*
    };
}

fitted! {
    Linear(LinearModel),
    Svm(SvmModel),
    Gaussian(GaussianModel),
    Bayes(BayesModel),
    Knn(KnnModel),
    Trees(TreeModel),
    Reduction(Reduction),
    Mlp(MlpModel),
}

type FitHeads = fn(&Params, Multiclass, [&[Problem]; 2], &mut [WarmStart], &Budget) -> Result<Heads>;

/// A kind of classifier, with its settings' type erased.
pub(crate) struct Family {
    pub name: &'static str,
    pub style: Style,
    pub max_terms: usize,
    /// Whether text should be word counts, not TF-IDF.
    pub counts_words: bool,
    /// A setting that the name implies.
    preset: Option<(&'static str, &'static str)>,
    pub rough: fn() -> Value,
    validating: fn(&Params) -> Result<Validating>,
    grids: fn(&Params, &Problem) -> Result<Vec<Grid>>,
    cost: fn(&Size, &Params, Option<&Params>) -> Result<f64>,
    fit: FitHeads,
}

impl Family {
    const fn of<L: Learner>(name: &'static str, style: Style, max_terms: usize) -> Self {
        Self {
            name,
            style,
            max_terms,
            counts_words: false,
            preset: None,
            rough: L::rough,
            validating: |params| Ok(settings::<L>(params)?.validating()),
            grids: |params, problem| Ok(settings::<L>(params)?.grids(problem, params)),
            cost: |size, params, before| {
                Ok(settings::<L>(params)?.cost(size, before.map(settings::<L>).transpose()?.as_ref()))
            },
            fit: |params, multiclass, problems, warm_starts, budget| {
                settings::<L>(params)?.fit_heads(multiclass, problems, warm_starts, budget)
            },
        }
    }

    const fn naive_bayes(name: &'static str, distribution: &'static str) -> Self {
        Self {
            counts_words: true,
            preset: Some(("distribution", distribution)),
            ..Self::of::<NaiveBayes>(name, Typed, SPARSE)
        }
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        FAMILIES.iter().find(|family| family.name == name).ok_or_else(|| {
            Error::input(format!("there is no model called {}", quoted(name)))
                .help(format!("choose from auto, {}", names().collect::<Vec<_>>().join(", ")))
        })
    }

    pub fn with_preset(&self, params: &Params) -> Params {
        self.preset.map(|(key, value)| (key.into(), value.into())).into_iter().chain(params.clone()).collect()
    }

    /// Fails unless these are settings of it, and in range.
    pub fn validating(&self, params: &Params) -> Result<Validating> {
        (self.validating)(&self.with_preset(params)).map_err(|error| {
            error.help(format!("these are settings of {}; choose another model with {MODEL}", self.name))
        })
    }

    /// The grids of the settings that are not `fixed`.
    pub fn grids(&self, fixed: &Params, problem: &Problem) -> Result<Vec<Grid>> {
        let mut grids = (self.grids)(&self.with_preset(fixed), problem)?;
        grids.retain(|grid| !fixed.contains_key(grid.key));
        Ok(grids)
    }

    /// The seconds that fitting all heads takes, with calibrating their held-out scores. `before` are the settings of
    /// the fit that it goes on from, if any.
    pub fn cost(&self, size: &Size, params: &Params, before: Option<&Params>) -> Result<f64> {
        let fit = (self.cost)(size, &self.with_preset(params), before.map(|it| self.with_preset(it)).as_ref())?;
        Ok(1e-9 * size.heads * (fit + 25.0 * size.rows * size.classes))
    }

    /// `problems` has those of the training rows and those of any validation rows, one for each head.
    pub fn fit(
        &self,
        params: &Params,
        multiclass: Multiclass,
        problems: [&[Problem]; 2],
        warm_starts: &mut [WarmStart],
        budget: &Budget,
    ) -> Result<Heads> {
        (self.fit)(&self.with_preset(params), multiclass, problems, warm_starts, budget)
    }
}

pub(super) fn settings<L: Learner>(params: &Params) -> Result<L> {
    let settings = L::from_params(params)?;
    settings.validate().map(|()| settings).map_err(|error| error.at(SET))
}

/// An error names the setting at fault.
pub(super) fn parse<L: serde::de::DeserializeOwned>(params: &Params) -> Result<L> {
    let parse = |params: Params| serde_json::from_value::<L>(Value::Object(params));
    parse(params.clone()).map_err(|cause| {
        let culprit =
            params.iter().find(|&(key, value)| parse([(key.clone(), value.clone())].into_iter().collect()).is_err());
        let place = culprit.map_or(SET.to_string(), |(key, value)| {
            format!("{SET} {key}={}", value.as_str().map_or(value.to_string(), String::from))
        });
        Error::input(
            cause.to_string().replace("unknown field", "unknown setting").replace("unknown variant", "unknown value"),
        )
        .at(place)
    })
}
