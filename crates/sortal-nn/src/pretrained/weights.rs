//! Named tensors of a checkpoint, and the folding of them into layers.

use std::collections::HashMap;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sortal_core::{Error, Result};

use crate::layers::{Activation, Linear};

pub struct Weights<'a>(HashMap<String, TensorView<'a>>);

impl<'a> Weights<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let tensors = SafeTensors::deserialize(bytes).map_err(|cause| {
            Error::model(format!("the weights are damaged: {cause}")).help("delete the file and fetch it again")
        })?;
        // A checkpoint with a classifier on top keeps the backbone under the architecture's name.
        let bare = |name: &str| {
            ["dinov2.", "vit.", "resnet.", "vision_model.", "bert.", "distilbert.", "roberta."]
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))
                .unwrap_or(name)
                // As the first checkpoints of BERT have them.
                .replace("LayerNorm.gamma", "LayerNorm.weight")
                .replace("LayerNorm.beta", "LayerNorm.bias")
        };
        Ok(Self(tensors.iter().map(|(name, tensor)| (bare(name), tensor)).collect()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The values and shape of a tensor of `RANK` dimensions.
    pub fn get<const RANK: usize>(&self, name: &str) -> Result<(Vec<f32>, [usize; RANK])> {
        let unusable = |why: &str| super::unsupported(&format!("these weights: {name} {why}"));
        let tensor = self.0.get(name).ok_or_else(|| unusable("is missing"))?;
        let halves = || tensor.data().as_chunks::<2>().0.iter().copied();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => bytemuck::pod_collect_to_vec(tensor.data()),
            Dtype::F16 => halves().map(|bytes| f16::from_le_bytes(bytes).into()).collect(),
            Dtype::BF16 => halves().map(|bytes| bf16::from_le_bytes(bytes).into()).collect(),
            other => return Err(unusable(&format!("holds {other} numbers"))),
        };
        if values.is_empty() || values.iter().filter(|value| !value.is_finite()).count() > 0 {
            return Err(unusable("is empty or not finite"));
        }
        Ok((values, tensor.shape().try_into().map_err(|_| unusable("has an unexpected shape"))?))
    }

    pub fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        let (values, _) = self.get::<1>(name)?;
        Error::unless_sound(values.len() == len, &format!("{name} and its layer"))?;
        Ok(values)
    }

    fn with_bias(&self, name: &str, weight: Vec<f32>, outputs: usize) -> Result<Affine> {
        let name = format!("{name}.bias");
        Ok(Affine { weight, bias: if self.has(&name) { self.vector(&name, outputs)? } else { vec![0.0; outputs] } })
    }

    pub fn linear(&self, name: &str) -> Result<Affine> {
        let (weight, [outputs, _]) = self.get(&format!("{name}.weight"))?;
        self.with_bias(name, weight, outputs)
    }

    /// A convolution with the channels moved innermost, and the size of its window.
    pub fn convolution(&self, name: &str) -> Result<(Affine, usize)> {
        let (weight, [outputs, channels, height, width]) = self.get(&format!("{name}.weight"))?;
        let area = height * width;
        let mut moved = Vec::with_capacity(weight.len());
        for filter in weight.chunks_exact(channels * area) {
            (0..area).for_each(|place| moved.extend(filter[place..].iter().step_by(area)));
        }
        Ok((self.with_bias(name, moved, outputs)?, height))
    }
}

/// `x · weightᵀ + bias`, before it becomes a layer.
pub struct Affine {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Affine {
    /// Multiplies each output by its factor.
    pub fn scaled(mut self, factors: &[f32]) -> Self {
        let inputs = self.weight.len() / self.bias.len();
        for ((row, bias), factor) in self.weight.chunks_exact_mut(inputs).zip(&mut self.bias).zip(factors) {
            row.iter_mut().chain([bias]).for_each(|value| *value *= factor);
        }
        self
    }

    /// Computes the outputs of `other` after its own, from the same inputs.
    pub fn beside(mut self, other: Self) -> Result<Self> {
        let same_inputs = self.weight.len() / self.bias.len() == other.weight.len() / other.bias.len();
        Error::unless_sound(same_inputs, "the attention weights")?;
        self.weight.extend(other.weight);
        self.bias.extend(other.bias);
        Ok(self)
    }

    pub fn then(self, activation: Activation) -> Linear {
        Linear::new(self.weight, self.bias, activation)
    }
}
