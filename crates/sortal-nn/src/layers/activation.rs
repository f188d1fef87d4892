use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdUnaryOp};
use rten_vecmath::{Erf, Exp, Sigmoid, Swish, Tanh};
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
    /// GELU by way of tanh, as SigLIP has it.
    GeluTanh,
    Tanh,
    Logistic,
}

/// `max(x, 0) − |x| · Φ(−|x|)` by Abramowitz and Stegun's 7.1.28, which needs no exponential. That makes it
/// twice as fast as `rten_vecmath`'s, and as exact.
struct Gelu;

impl SimdUnaryOp<f32> for Gelu {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        // Theirs, for the argument x / √2, highest power first.
        const TERMS: [f32; 7] =
            [5.382_975e-6, 4.889_064e-5, 3.800_358e-5, 3.277_626e-3, 2.114_100_6e-2, 4.986_734_7e-2, 1.0];
        let ops = isa.f32();
        // Beyond 20 the tail is 0 in f32, and an infinite size would make it ∞ / ∞.
        let size = ops.min(ops.splat(20.0), ops.abs(x));
        let mut base = ops.splat(TERMS[0]);
        for &term in &TERMS[1..] {
            base = ops.mul_add(base, size, ops.splat(term));
        }
        for _ in 0..4 {
            base = ops.mul(base, base);
        }
        ops.mul_add(ops.div(size, base), ops.splat(-0.5), ops.max(x, ops.zero()))
    }
}

/// `x · σ(x · (a + b x²))`, which equals `x / 2 · (1 + tanh(√(2/π) · (x + 0.044715 x³)))`.
struct GeluTanh;

impl SimdUnaryOp<f32> for GeluTanh {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        let ops = isa.f32();
        let [a, b] = Activation::GELU_TANH;
        let slope = ops.mul_add(ops.mul(x, x), ops.splat(b), ops.splat(a));
        ops.mul(x, Sigmoid {}.eval(isa, ops.mul(x, slope)))
    }
}

impl Activation {
    pub(crate) const GELU_TANH: [f32; 2] = [1.595_769, 0.071_354_814];
    pub(crate) const QUICKNESS: f32 = 1.702;

    pub(crate) fn apply(self, values: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => vectorized(
                #[inline(always)]
                || values.iter_mut().for_each(|value| *value = value.max(0.0)),
            ),
            Self::Gelu => Gelu.map_mut(values),
            Self::QuickGelu => Swish { alpha: Self::QUICKNESS }.map_mut(values),
            Self::GeluTanh => GeluTanh.map_mut(values),
            Self::Tanh => Tanh {}.map_mut(values),
            Self::Logistic => Sigmoid {}.map_mut(values),
        }
    }

    /// Applies it, and returns its derivatives unless the results tell them.
    pub(super) fn record(self, values: &mut [f32]) -> Vec<f32> {
        let mapped = |map: fn(f32) -> f32| values.iter().copied().map(map).collect::<Vec<f32>>();
        // All GELUs are x · gate(x), whose derivative is gate + x · gate′.
        let (gates, mut derivatives) = match self {
            Self::Gelu => {
                let mut gates = mapped(|x| x * 0.5f32.sqrt());
                let mut densities = mapped(|x| -0.5 * x * x);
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
            Self::GeluTanh => {
                let [a, b] = Self::GELU_TANH;
                let mut gates = Vec::from_iter(values.iter().map(|x| x * (a + b * x * x)));
                let mut scaled = Vec::from_iter(values.iter().map(|x| x * (a + 3.0 * b * x * x)));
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

    /// Turns gradients of its `output` into gradients of what it was applied to.
    pub(super) fn backward(self, gradients: &mut [f32], output: &[f32], derivatives: &[f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => update(gradients, output, |gradient, y| if y > 0.0 { gradient } else { 0.0 }),
            Self::Gelu | Self::QuickGelu | Self::GeluTanh => {
                update(gradients, derivatives, |gradient, derivative| gradient * derivative)
            }
            Self::Tanh => update(gradients, output, |gradient, y| gradient * (1.0 - y * y)),
            Self::Logistic => update(gradients, output, |gradient, y| gradient * y * (1.0 - y)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gelu_is_x_times_the_normal_distribution() {
        let places: Vec<f32> = (-8000..8000).map(|step| step as f32 / 1000.0).collect();
        let mut found = [&places[..], &[-1e30, 1e30, f32::INFINITY]].concat();
        Activation::Gelu.apply(&mut found);
        let density = |x: f64| (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
        let mut last = -8.0;
        let mut below = 0.0;
        for (x, &found) in places.iter().copied().map(f64::from).zip(&found) {
            // Simpson's rule.
            below += (x - last) / 6.0 * (density(last) + 4.0 * density((last + x) / 2.0) + density(x));
            last = x;
            assert!((f64::from(found) - x * below).abs() < 1e-6, "{x}: {found}");
        }
        assert_eq!(found[places.len()..], [0.0, 1e30, f32::INFINITY]);
    }
}
