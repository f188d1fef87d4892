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

pub(crate) mod classifier;
pub(crate) mod family;
pub(crate) mod learner;
mod linear;
mod logistic;

pub use crate::optim::lbfgs::{Convergence, Stop};
pub use family::Fitted;
pub use learner::{Learner, Problem, Scorer};
pub use linear::{LinearModel, Penalty};
pub use logistic::Logistic;
