//! Models in which each class is a normal distribution, or a mixture of them.

mod lda;
mod mixture;
mod model;
mod qda;

use sortal_core::flags::PCA;
use sortal_core::{Error, Result};

pub use lda::Lda;
pub use mixture::{Covariance, Mixture};
pub use model::GaussianModel;
pub use qda::Qda;

use super::learner::{Grid, Walk};

/// Refuses covariance matrices that would not fit in memory or time.
fn check_size(matrices: usize, features: usize) -> Result<()> {
    const MAX_FEATURES: usize = 5000;
    const MAX_VALUES: usize = 1 << 27;
    if features <= MAX_FEATURES && matrices * features * features <= MAX_VALUES {
        return Ok(());
    }
    Err(Error::input(format!("{features} features are too many for this model's covariance matrices"))
        .help(format!("reduce them first, with {PCA} 100 for example")))
}

fn shrinkage_path() -> Grid {
    Grid::new("shrinkage", [0.9, 0.6, 0.3, 0.1, 0.03, 0.01, 0.001, 0.0001], Walk::Path { min_steps: 4 })
}
