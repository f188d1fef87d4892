use serde::{Deserialize, Serialize};
use sortal_core::kernels::vectorized;

use super::{Activations, Backward, Kept, Pass, Shape, update};

/// Settles which values drop out in one step, however its batch is shared out.
#[derive(Clone, Copy)]
pub struct Noise {
    pub seed: u64,
    /// The place in the batch of the first input at hand.
    pub first: usize,
}

/// In training, sets a share of the values to 0 and scales the others to make up for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Dropout {
    pub rate: f32,
    /// Tells this layer's draws from another's.
    pub salt: u32,
}

impl Dropout {
    /// What each value of `count` inputs is multiplied by.
    pub fn factors(&self, Noise { seed, first }: Noise, shape: Shape, count: usize) -> Vec<f32> {
        let key = xxhash_rust::xxh3::xxh3_64_with_seed(&self.salt.to_le_bytes(), seed) as u32;
        let start = key.wrapping_add((first * shape.values()) as u32);
        let least = (self.rate * u32::MAX as f32) as u32;
        let gain = (1.0 - self.rate).recip();
        let mut factors = vec![0.0; count * shape.values()];
        vectorized(
            #[inline(always)]
            || {
                for (place, factor) in factors.iter_mut().enumerate() {
                    // MurmurHash3's finaliser, which vector instructions can run.
                    let draw = start.wrapping_add(place as u32);
                    let draw = (draw ^ draw >> 16).wrapping_mul(0x85eb_ca6b);
                    let draw = (draw ^ draw >> 13).wrapping_mul(0xc2b2_ae35);
                    *factor = if draw ^ draw >> 16 >= least { gain } else { 0.0 };
                }
            },
        );
        factors
    }
}

impl Pass for Dropout {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        (0.0..1.0).contains(&self.rate).then_some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        output.values.copy_from_slice(&input.values);
    }

    fn record(&self, input: &Activations, output: &mut Activations, noise: Option<Noise>) -> Kept {
        let factors = noise.map(|noise| self.factors(noise, input.shape, input.count())).unwrap_or_default();
        self.forward(input, output, 1);
        update(&mut output.values, &factors, |value, factor| value * factor);
        Kept { values: factors, ..Kept::default() }
    }

    fn backward(&self, Backward { kept, mut gradients, .. }: Backward) -> Vec<f32> {
        update(&mut gradients, &kept.values, |derivative, factor| derivative * factor);
        gradients
    }
}
