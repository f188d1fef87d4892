use rten_simd::SimdUnaryOp;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::vectorized;

/// Applied by the layer that made the values, while they are still in cache.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Identity,
    Relu,
    Gelu,
}

impl Activation {
    pub fn apply(self, values: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Relu => vectorized(
                #[inline(always)]
                || values.iter_mut().for_each(|value| *value = value.max(0.0)),
            ),
            Self::Gelu => rten_vecmath::Gelu {}.map_mut(values),
        }
    }
}
