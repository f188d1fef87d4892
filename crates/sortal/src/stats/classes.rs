//! The means and covariances of classes, and Fisher's discriminants, which follow from them.

use faer::{Mat, Scale};
use serde::{Deserialize, Serialize};
use sortal_core::matrix::Matrix;
use sortal_core::{Context, Error, Result, Tensor, parallel};

use super::scatter::{Weighted, mean, scatter, total};

/// All that discriminant analysis needs of some rows. Those of two sets of rows merge exactly.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClassMoments {
    /// The weight of each class.
    pub totals: Vec<f64>,
    pub means: Vec<Vec<f64>>,
    /// Around the class means and divided by the weight: one for each class, or one for all.
    pub covariances: Vec<Tensor<f64>>,
    /// The relative error of the covariances.
    pub rounding: f64,
}

fn stored(matrix: Mat<f64>) -> Tensor<f64> {
    let len = matrix.nrows();
    Tensor::new(&[len, len], (0..len).flat_map(|col| matrix.col_as_slice(col)).copied().collect())
}

impl ClassMoments {
    /// With `is_pooled`, all classes share one covariance.
    pub fn new(
        x: &Matrix,
        labels: &[u32],
        weights: &[f64],
        classes: usize,
        is_pooled: bool,
        context: &Context,
    ) -> Result<Self> {
        let all: Vec<Weighted> = weights.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0).collect();
        let mut by_class = vec![Vec::new(); classes];
        all.iter().for_each(|&row| by_class[labels[row.0] as usize].push(row));
        let means: Vec<Vec<f64>> = parallel::map(by_class.iter(), |rows| mean(x, rows));
        let covariance = |rows: &Vec<Weighted>| {
            let sum = scatter(x, rows, |row| &means[labels[row] as usize], context)?;
            Ok(stored(sum * Scale(total(rows).max(f64::MIN_POSITIVE).recip())))
        };
        let covariances =
            if is_pooled { vec![covariance(&all)?] } else { parallel::try_map(by_class.iter(), covariance)? };
        let rounding = if let Matrix::Wide(_) = x { 1e-12 } else { 1e-6 };
        Ok(Self { totals: by_class.iter().map(|rows| total(rows)).collect(), means, covariances, rounding })
    }

    pub(crate) fn covariance(&self, index: usize) -> Mat<f64> {
        let len = self.means[0].len();
        Mat::from_fn(len, len, |i, j| self.covariances[index][j * len + i])
    }

    /// By the update of Chan, Golub and LeVeque (1979).
    pub(crate) fn merge(mut self, other: &Self) -> Self {
        let len = self.means[0].len();
        let is_pooled = self.covariances.len() == 1;
        let weight = |of: &Self, index: usize| if is_pooled { of.totals.iter().sum() } else { of.totals[index] };
        let sum = |index: usize| {
            self.covariance(index) * Scale(weight(&self, index)) + other.covariance(index) * Scale(weight(other, index))
        };
        let mut sums: Vec<Mat<f64>> = (0..self.covariances.len()).map(sum).collect();
        for (class, &added) in other.totals.iter().enumerate().filter(|&(_, &added)| added > 0.0) {
            let step = Mat::from_fn(len, 1, |col, _| other.means[class][col] - self.means[class][col]);
            let share = added / (self.totals[class] + added);
            sums[if is_pooled { 0 } else { class }] += &step * step.transpose() * Scale(self.totals[class] * share);
            sortal_core::kernels::add_scaled(&mut self.means[class], share, step.col_as_slice(0));
            self.totals[class] += added;
        }
        let covariance =
            |(sum, index): (Mat<f64>, usize)| stored(sum * Scale(weight(&self, index).max(f64::MIN_POSITIVE).recip()));
        Self { covariances: sums.into_iter().zip(0..).map(covariance).collect(), ..self }
    }
}

/// The class means around an origin, in the space where the covariance within classes is I.
pub struct Discriminants {
    whitener: Mat<f64>,
    /// One column per class.
    white: Mat<f64>,
}

impl Discriminants {
    pub(crate) fn new(whitener: Mat<f64>, means: &[Vec<f64>], origin: &[f64]) -> Self {
        let white = &whitener * Mat::from_fn(origin.len(), means.len(), |col, class| means[class][col] - origin[col]);
        Self { whitener, white }
    }

    /// For pooled `moments`, without shrinkage: directions whose standardised spread within the
    /// classes is below `tolerance` are left out.
    pub fn truncated(moments: &ClassMoments, origin: &[f64], tolerance: f64) -> Result<Self> {
        let within = moments.covariance(0);
        let len = origin.len();
        let scales: Vec<f64> = (0..len)
            .map(|col| Some(within[(col, col)].sqrt().recip()).filter(|scale| *scale < 1e12).unwrap_or(0.0))
            .collect();
        let eigen = Mat::from_fn(len, len, |i, j| within[(i, j)] * scales[i] * scales[j])
            .self_adjoint_eigen(faer::Side::Lower)
            .map_err(|_| Error::input("the features' covariance is not finite"))?;
        let entry = |row: usize, col: usize| match eigen.S()[row] {
            variance if variance > moments.rounding.max(tolerance * tolerance) => {
                eigen.U()[(col, row)] * scales[col] / variance.sqrt()
            }
            _ => 0.0,
        };
        Ok(Self::new(Mat::from_fn(len, len, entry), &moments.means, origin))
    }

    /// For each class, the weights of its log likelihood, and that likelihood at the origin.
    pub fn functions(&self) -> Vec<(Vec<f64>, f64)> {
        let weights = self.whitener.transpose() * &self.white;
        let of_class =
            |class: usize| (weights.col_as_slice(class).to_vec(), -0.5 * self.white.col(class).squared_norm_l2());
        (0..self.white.ncols()).map(of_class).collect()
    }

    /// The directions that best part classes of these weights, each with the spread between the classes along it.
    pub fn directions(&self, totals: &[f64]) -> Result<Vec<(Vec<f64>, f64)>> {
        let (len, classes) = self.white.shape();
        let between = Mat::from_fn(len, classes, |col, class| self.white[(col, class)] * totals[class].sqrt());
        let svd = between.thin_svd().map_err(|_| Error::input("the class means are not finite"))?;
        let directions = self.whitener.transpose() * svd.U();
        Ok((0..len.min(classes - 1)).map(|col| (directions.col_as_slice(col).to_vec(), svd.S()[col].powi(2))).collect())
    }
}
