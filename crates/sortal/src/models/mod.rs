//! The classifiers, for use on your own matrices. Settings implement [`Learner`], and what they
//! fit implements [`Scorer`].
//!
//! ```
//! use sortal::matrix::{Dense, Matrix};
//! use sortal::models::{Learner, Logistic, Problem, Scorer};
//!
//! let x = Matrix::Dense(Dense::new(4, 1, vec![-2.0, -1.0, 1.0, 2.0]));
//! let problem = Problem::new(&x, &[0, 0, 1, 1], &[1.0; 4])?;
//! let model = Logistic { c: 10.0, ..Logistic::default() }.fit(&problem, &Default::default())?;
//! assert!(model.scores(&x).row(3)[1] > 0.0);
//! # Ok::<(), sortal::Error>(())
//! ```

mod bayes;
pub(crate) mod classifier;
pub(crate) mod columns;
#[cfg(test)]
mod contract;
pub(crate) mod cost;
pub(crate) mod family;
mod gaussian;
pub(crate) mod heads;
mod kd_tree;
mod knn;
pub(crate) mod learner;
mod linear;
pub(crate) mod network;
mod problem;
mod reduction;
mod reference;
mod sketch;
pub(crate) mod summable;
mod svm;
mod trees;
mod tuning;

pub use crate::features::FeatureKind;
pub use crate::optim::lbfgs::{Convergence, Stop};
pub use crate::stats::classes::{ClassMoments, Discriminants};
pub use bayes::{BayesCounts, BayesModel, Distribution, NaiveBayes};
pub use family::{Fitted, names};
pub use gaussian::{Covariance, GaussianModel, Lda, Mixture, Qda};
pub use knn::{Knn, KnnModel, Metric, Votes};
pub use learner::{Learner, Scorer};
pub(crate) use linear::Loss;
pub use linear::{HingeLoss, LinearModel, LinearSvm, Logistic, LogisticLoss, Penalty, Perceptron};
pub use network::{Backpropagation, Mlp, MlpModel, Pass};
pub use problem::Problem;
pub use reduction::{Multiclass, Reduction};
pub(crate) use reference::StoredRows;
pub use sortal_nn::Activation;
pub use sortal_nn::training::Method as Optimizer;
pub use svm::{Gamma, KernelKind, Svm, SvmModel};
pub use trees::{
    Boosting, Forest, Grower, Growth, Impurity, Losses, MaxFeatures, Nodes, Splitter, Tree, TreeModel, descent,
};
