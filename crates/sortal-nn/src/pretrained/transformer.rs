//! The vision transformer (Dosovitskiy et al., 2021, "An image is worth 16x16 words") and DINOv2
//! (Oquab et al., 2024), which adds a learned scale to each branch.

use serde_json::Value;
use sortal_core::kernels::add_scaled;
use sortal_core::{Error, Result, Tensor};

use super::weights::{Affine, Weights};
use super::{SIDE, unsupported};
use crate::layers::{Activation, Attention, ClassAndMean, Convolution, Layer, LayerNorm, Residual, Tokens, Window};

/// The tensor names that differ between the two, and what `transformers` assumes if not told.
pub struct Naming {
    norms: [&'static str; 2],
    mlp: [&'static str; 2],
    epsilon: f64,
}

pub const DINOV2: Naming = Naming { norms: ["norm1", "norm2"], mlp: ["mlp.fc1", "mlp.fc2"], epsilon: 1e-6 };
pub const VIT: Naming = Naming {
    norms: ["layernorm_before", "layernorm_after"],
    mlp: ["intermediate.dense", "output.dense"],
    epsilon: 1e-12,
};

pub fn layers(weights: &Weights, config: &Value, naming: &Naming) -> Result<Vec<Layer>> {
    if config["hidden_act"].as_str().is_some_and(|name| name != "gelu") || config["use_swiglu_ffn"] == true {
        return Err(unsupported("this variant of the vision transformer"));
    }
    // Twelve of each is what `transformers` assumes.
    let count = |key: &str| config[key].as_u64().unwrap_or(12) as usize;
    let heads = count("num_attention_heads");
    let epsilon = config["layer_norm_eps"].as_f64().unwrap_or(naming.epsilon) as f32;

    let (patches, size) = weights.convolution("embeddings.patch_embeddings.projection")?;
    let width = patches.bias.len();
    let window = Window { size, stride: size, padding: 0 };
    let mut layers = vec![
        Layer::Convolution(Convolution { window, linear: patches.then(Activation::Identity) }),
        Layer::Tokens(Tokens {
            class: weights.get::<3>("embeddings.cls_token")?.0.into(),
            positions: positions(weights, SIDE / size)?,
        }),
    ];
    let norm = |name: &str| -> Result<Layer> {
        let part = |part: &str| weights.vector(&format!("{name}.{part}"), width).map(Tensor::from);
        Ok(Layer::LayerNorm(LayerNorm { scale: part("weight")?, shift: part("bias")?, epsilon }))
    };
    for block in 0..count("num_hidden_layers") {
        let name = |part: &str| format!("encoder.layer.{block}.{part}");
        let linear = |part: &str| weights.linear(&name(part));
        let branch = |index: usize, middle: Vec<Layer>, mut last: Affine| -> Result<Layer> {
            let scale = name(&format!("layer_scale{}.lambda1", index + 1));
            if weights.has(&scale) {
                last = last.scaled(&weights.vector(&scale, width)?);
            }
            let (first, last) = (norm(&name(naming.norms[index]))?, Layer::Linear(last.then(Activation::Identity)));
            let body = [first].into_iter().chain(middle).chain([last]).collect();
            Ok(Layer::Residual(Residual { body, shortcut: Vec::new(), activation: Activation::Identity }))
        };
        let queries = linear("attention.attention.query")?.scaled(&vec![(heads as f32 / width as f32).sqrt(); width]);
        let all = queries.beside(linear("attention.attention.key")?)?.beside(linear("attention.attention.value")?)?;
        let attention = vec![Layer::Linear(all.then(Activation::Identity)), Layer::Attention(Attention { heads })];
        layers.push(branch(0, attention, linear("attention.output.dense")?)?);
        let widen = vec![Layer::Linear(linear(naming.mlp[0])?.then(Activation::Gelu))];
        layers.push(branch(1, widen, linear(naming.mlp[1])?)?);
    }
    layers.extend([norm("layernorm")?, Layer::ClassAndMean(ClassAndMean {})]);
    Ok(layers)
}

/// The position embeddings, resampled to a grid of `side` × `side` patches.
fn positions(weights: &Weights, side: usize) -> Result<Tensor<f32>> {
    let (stored, [_, tokens, width]) = weights.get("embeddings.position_embeddings")?;
    let stored_side = (tokens - 1).isqrt();
    Error::unless_sound(stored_side > 0 && stored_side.pow(2) + 1 == tokens, "the position embeddings")?;
    let mut resampled = stored[..width].to_vec();
    resampled.resize((side * side + 1) * width, 0.0);
    for (patch, out) in resampled[width..].chunks_exact_mut(width).enumerate() {
        for (row, row_weight) in cubic_taps(patch / side, side, stored_side) {
            for (col, col_weight) in cubic_taps(patch % side, side, stored_side) {
                add_scaled(out, row_weight * col_weight, &stored[(1 + row * stored_side + col) * width..]);
            }
        }
    }
    Ok(Tensor::new(&[side * side + 1, width], resampled))
}

/// The four sources of one output and their weights, as in PyTorch's `bicubic` mode: Keys' kernel
/// with a = -0.75, no antialiasing, and edges repeated.
fn cubic_taps(output: usize, outputs: usize, sources: usize) -> [(usize, f32); 4] {
    const A: f32 = -0.75;
    let centre = (output as f32 + 0.5) * sources as f32 / outputs as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let source = centre.floor() + offset;
        let weight = match (source - centre).abs() {
            near @ ..=1.0 => ((A + 2.0) * near - (A + 3.0)) * near * near + 1.0,
            far => A * (((far - 5.0) * far + 8.0) * far - 4.0),
        };
        ((source as usize).min(sources - 1), weight)
    })
}
