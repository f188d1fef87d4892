//! The models that can be fitted exactly from sums over blocks of rows.

use serde::{Deserialize, Serialize};
use sortal_core::{Context, Error, Result, Tensor};

use super::family::{Family, Fitted, settings};
use super::learner::{Params, Problem};
use super::{BayesCounts, ClassMoments, Lda, Logistic, NaiveBayes, Qda};

/// What is asked of each block.
#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Loss {
        settings: Params,
        point: Tensor<f64>,
    },
    Moments {
        is_pooled: bool,
    },
    /// With the levels of these.
    Counts(BayesCounts),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Sums {
    Loss(f64, Tensor<f64>),
    Moments(ClassMoments),
    Counts(BayesCounts),
}

fn mixed_up() -> Error {
    Error::input("the workers' answers are not those that were asked for")
}

impl Question {
    pub fn answer(&self, block: &Problem, context: &Context) -> Result<Sums> {
        Ok(match self {
            Self::Loss { settings: params, point } => {
                let (loss, gradient) = settings::<Logistic>(params)?.loss_sums(block, point);
                Sums::Loss(loss, gradient.into())
            }
            Self::Moments { is_pooled } => Sums::Moments(block.moments(*is_pooled, context)?),
            Self::Counts(pattern) => Sums::Counts(pattern.of_other(block)),
        })
    }
}

impl Sums {
    pub fn merge(self, other: Self) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Loss(loss, gradient), Self::Loss(more, gradients)) => {
                Self::Loss(loss + more, gradient.iter().zip(&*gradients).map(|(a, b)| a + b).collect::<Vec<_>>().into())
            }
            (Self::Moments(moments), Self::Moments(more)) => Self::Moments(moments.merge(&more)),
            (Self::Counts(counts), Self::Counts(more)) => Self::Counts(counts.merge(&more)),
            _ => return Err(mixed_up()),
        })
    }
}

impl Family {
    pub fn is_summable(&self) -> bool {
        self.counts_words || ["logistic", "lda", "qda"].contains(&self.name)
    }

    /// Fits on rows of weight `total`, which are known only through `ask` and a `sample` of them.
    pub fn fit_summed(
        &self,
        params: &Params,
        sample: &Problem,
        total: f64,
        mut ask: impl FnMut(Question) -> Result<Sums>,
        context: &Context,
    ) -> Result<Fitted> {
        let params = &self.with_preset(params);
        if self.name == "logistic" {
            let sum =
                |point: &[f64]| match ask(Question::Loss { settings: params.clone(), point: point.to_vec().into() })? {
                    Sums::Loss(loss, gradient) => Ok((loss, gradient.to_vec())),
                    _ => Err(mixed_up()),
                };
            return Ok(settings::<Logistic>(params)?.fit_summed(sample, total, sum, context)?.into());
        }
        let question = if self.counts_words {
            Question::Counts(settings::<NaiveBayes>(params)?.count(sample))
        } else {
            Question::Moments { is_pooled: self.name == "lda" }
        };
        Ok(match ask(question)? {
            Sums::Counts(counts) => settings::<NaiveBayes>(params)?.fit_counts(&counts)?.into(),
            Sums::Moments(moments) if self.name == "lda" => settings::<Lda>(params)?.fit_moments(&moments)?.into(),
            Sums::Moments(moments) => settings::<Qda>(params)?.fit_moments(&moments, context)?.into(),
            Sums::Loss(..) => return Err(mixed_up()),
        })
    }
}
