use serde::{Deserialize, Serialize};
use sortal_core::kernels::{exp, vectorized};
use sortal_core::matrix::Matrix;

use crate::models::reference::{Reference, squared_length};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KernelKind {
    /// `a · b`
    Linear,
    /// `(gamma · a · b + coef0)^degree`
    Poly,
    /// `exp(−gamma · ‖a − b‖²)`
    Rbf,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub kind: KernelKind,
    pub gamma: f32,
    pub coef0: f32,
    pub degree: u8,
}

impl Kernel {
    /// Sets `out` to one row for each of `rows` of `x`: its kernel with all reference rows.
    pub fn rows(&self, reference: &Reference, x: &Matrix, rows: &[usize], out: &mut Vec<f32>) {
        /// Below this the exponential would be subnormal, which is slow.
        const LOWEST_EXPONENT: f32 = -60.0;
        /// Sums of kernel values must stay finite.
        const LARGEST: f32 = 1e25;
        reference.products(x, rows, out);
        let Self { kind, gamma, coef0, degree } = *self;
        match kind {
            KernelKind::Linear => {}
            KernelKind::Poly => out
                .iter_mut()
                .for_each(|value| *value = (gamma * *value + coef0).powi(degree.into()).clamp(-LARGEST, LARGEST)),
            KernelKind::Rbf => {
                for (out, &row) in out.chunks_exact_mut(reference.rows()).zip(rows) {
                    let own = squared_length(x, row);
                    vectorized(
                        #[inline(always)]
                        || {
                            for (value, other) in out.iter_mut().zip(&reference.squares) {
                                *value = (gamma * (2.0 * *value - own - other)).clamp(LOWEST_EXPONENT, 0.0);
                            }
                        },
                    );
                    exp(out);
                }
            }
        }
    }
}
