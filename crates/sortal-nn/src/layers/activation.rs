use rten_simd::SimdUnaryOp;
use rten_vecmath::{Erf, Exp, Gelu, Sigmoid, Swish, Tanh};
use serde::{Deserialize, Serialize};
use sortal_core::kernels::vectorized;

use super::update;

/// Applied by the layer that made the values, while they are still in cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Identity,
    Relu,
    Gelu,
    /// CLIP's `x · σ(1.702 x)`.
    QuickGelu,
    Tanh,
    Logistic,
}

impl Activation {
    pub(crate) const QUICKNESS: f32 = 1.702;

    pub(crate) fn apply(self, values: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => vectorized(
                #[inline(always)]
                || values.iter_mut().for_each(|value| *value = value.max(0.0)),
            ),
            Self::Gelu => Gelu {}.map_mut(values),
            Self::QuickGelu => Swish { alpha: Self::QUICKNESS }.map_mut(values),
            Self::Tanh => Tanh {}.map_mut(values),
            Self::Logistic => Sigmoid {}.map_mut(values),
        }
    }

    /// Applies it, and returns its derivatives unless the results tell them.
    pub(super) fn record(self, values: &mut [f32]) -> Vec<f32> {
        let mapped = |map: fn(f32) -> f32| values.iter().copied().map(map).collect::<Vec<f32>>();
        // Both GELUs are x · gate(x), whose derivative is gate + x · gate′.
        let (gates, mut derivatives) = match self {
            Self::Gelu => {
                let (mut gates, mut densities) = (mapped(|x| x * 0.5f32.sqrt()), mapped(|x| -0.5 * x * x));
                Erf {}.map_mut(&mut gates);
                gates.iter_mut().for_each(|erf| *erf = 0.5 + 0.5 * *erf);
                Exp {}.map_mut(&mut densities);
                update(&mut densities, values, |density, x| x * density * std::f32::consts::TAU.sqrt().recip());
                (gates, densities)
            }
            Self::QuickGelu => {
                let mut scaled = mapped(|x| Self::QUICKNESS * x);
                let mut gates = scaled.clone();
                Sigmoid {}.map_mut(&mut gates);
                update(&mut scaled, &gates, |scaled, gate| scaled * gate * (1.0 - gate));
                (gates, scaled)
            }
            _ => {
                self.apply(values);
                return Vec::new();
            }
        };
        update(&mut derivatives, &gates, |derivative, gate| derivative + gate);
        update(values, &gates, |x, gate| x * gate);
        derivatives
    }

    /// Turns slopes in its `output` into slopes in what it was applied to.
    pub(super) fn backward(self, slopes: &mut [f32], output: &[f32], derivatives: &[f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => update(slopes, output, |slope, y| if y > 0.0 { slope } else { 0.0 }),
            Self::Gelu | Self::QuickGelu => update(slopes, derivatives, |slope, derivative| slope * derivative),
            Self::Tanh => update(slopes, output, |slope, y| slope * (1.0 - y * y)),
            Self::Logistic => update(slopes, output, |slope, y| slope * y * (1.0 - y)),
        }
    }
}
