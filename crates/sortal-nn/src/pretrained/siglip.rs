//! The picture tower of SigLIP (Zhai et al., 2023) and SigLIP 2. It has no class token: one learned query attends
//! to all patches, and the result is the vector.

use serde_json::Value;
use sortal_core::kernels::dot;
use sortal_core::{Error, Result};

use super::clip;
use super::transformer::{Builder, Naming};
use super::weights::{Affine, Weights};
use crate::layers::{Activation, Attention, ClassToken, Layer, Residual};

const NAMING: Naming = Naming { epsilon: 1e-6, activation: "gelu_pytorch_tanh", ..clip::NAMING };

pub fn layers(weights: &Weights, config: &Value) -> Result<Vec<Layer>> {
    let builder = Builder::new(weights, config.get("vision_config").unwrap_or(config), &NAMING)?;
    let (positions, [_, width]) = weights.get("embeddings.position_embedding.weight")?;
    let mut layers = builder.embeddings(Vec::new(), &positions, width)?;
    layers.extend(builder.blocks(width)?);
    layers.push(builder.norm("post_layernorm", width)?);

    let (probe, _) = weights.get::<3>("head.probe")?;
    let (mut weight, shape) = weights.get("head.attention.in_proj_weight")?;
    let mut bias = weights.vector("head.attention.in_proj_bias", 3 * width)?;
    Error::unless_sound(shape == [3 * width, width] && probe.len() == width, "the attention weights")?;
    // Every token asks the probe's question, so any one of them has the answer.
    let heads = builder.heads();
    for (row, bias) in weight.chunks_exact_mut(width).zip(&mut bias).take(width) {
        *bias = (*bias + dot(row, &probe) as f32) * (heads as f32 / width as f32).sqrt();
        row.fill(0.0);
    }
    let linear = |name: &str, activation: Activation| weights.linear(name).map(|it| Layer::from(it.then(activation)));
    let body = vec![
        builder.norm("head.layernorm", width)?,
        linear("head.mlp.fc1", builder.activation)?,
        linear("head.mlp.fc2", Activation::Identity)?,
    ];
    layers.extend([
        Affine { weight, bias }.then(Activation::Identity).into(),
        Attention { heads }.into(),
        ClassToken {}.into(),
        linear("head.attention.out_proj", Activation::Identity)?,
        Residual { body, shortcut: Vec::new(), activation: Activation::Identity }.into(),
    ]);
    Ok(layers)
}
