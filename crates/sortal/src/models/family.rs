//! The list of classifiers.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::{Context, Error, Result};

use super::learner::{Axis, Learner, Memo, Params, Problem, Scorer};
use super::*;
use crate::features::Style;
use crate::words::quoted;

pub(crate) static FAMILIES: &[Family] = &[Family::of::<Logistic>("logistic", Style::Scaled, Width::Any)];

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
}

/// How many features a family can work with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Any,
}

/// A kind of classifier, with its settings' type erased.
pub(crate) struct Family {
    pub name: &'static str,
    pub style: Style,
    pub width: Width,
    pub rough_tolerance: Option<f64>,
    pub validate: fn(&Params) -> Result<()>,
    pub axes: fn(&Params, &Problem) -> Result<Vec<Axis>>,
    pub fit: fn(&Params, &Problem, &mut Memo, &Context) -> Result<Fitted>,
}

impl Family {
    const fn of<L: Learner>(name: &'static str, style: Style, width: Width) -> Self {
        Self {
            name,
            style,
            width,
            rough_tolerance: L::ROUGH_TOLERANCE,
            validate: |params| settings::<L>(params).map(drop),
            axes: |params, problem| Ok(settings::<L>(params)?.axes(problem, params)),
            fit: |params, problem, memo, context| Ok(settings::<L>(params)?.fit_again(problem, memo, context)?.into()),
        }
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        FAMILIES.iter().find(|family| family.name == name).ok_or_else(|| {
            let names: Vec<&str> = FAMILIES.iter().map(|family| family.name).collect();
            Error::input(format!("there is no model called {}", quoted(name)))
                .help(format!("choose from auto, {}", names.join(", ")))
        })
    }
}

fn settings<L: Learner>(params: &Params) -> Result<L> {
    let parse = |params: Params| serde_json::from_value::<L>(Value::Object(params));
    let settings = parse(params.clone()).map_err(|cause| {
        let culprit =
            params.iter().find(|&(key, value)| parse([(key.clone(), value.clone())].into_iter().collect()).is_err());
        let place = culprit.map_or("--set".into(), |(key, value)| {
            format!("--set {key}={}", value.as_str().map_or(value.to_string(), String::from))
        });
        Error::input(
            cause.to_string().replace("unknown field", "unknown setting").replace("unknown variant", "unknown value"),
        )
        .at(place)
    })?;
    settings.validate().map(|()| settings).map_err(|error| error.at("--set"))
}
