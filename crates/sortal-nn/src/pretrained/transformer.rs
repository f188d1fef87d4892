//! The vision transformer (Dosovitskiy et al., 2021, "An image is worth 16x16 words") and DINOv2
//! (Oquab et al., 2024), which adds a learned scale to each branch.

use serde_json::Value;
use sortal_core::kernels::add_scaled;
use sortal_core::{Error, Result, Tensor};

use super::weights::{Affine, Weights};
use super::{SIDE, unsupported};
use crate::layers::{Activation, Attention, ClassAndMean, Convolution, Layer, LayerNorm, Residual, Tokens, Window};

/// The names of the tensors, and what `transformers` assumes if not told.
pub struct Naming {
    pub patches: &'static str,
    pub block: &'static str,
    pub norms: [&'static str; 2],
    /// Whether a branch begins with its norm. Otherwise the norm follows the sum.
    pub normalises_first: bool,
    /// Queries, keys, values and output.
    pub attention: [&'static str; 4],
    pub mlp: [&'static str; 2],
    pub epsilon: f64,
    pub activation: &'static str,
}

pub const DINOV2: Naming = Naming { norms: ["norm1", "norm2"], mlp: ["mlp.fc1", "mlp.fc2"], epsilon: 1e-6, ..VIT };
pub const VIT: Naming = Naming {
    patches: "embeddings.patch_embeddings.projection",
    block: "encoder.layer",
    norms: ["layernorm_before", "layernorm_after"],
    normalises_first: true,
    attention: [
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
        "attention.output.dense",
    ],
    mlp: ["intermediate.dense", "output.dense"],
    epsilon: 1e-12,
    activation: "gelu",
};

pub fn layers(weights: &Weights, config: &Value, naming: &Naming) -> Result<Vec<Layer>> {
    let builder = Builder::new(weights, config, naming)?;
    let (class, _) = weights.get::<3>("embeddings.cls_token")?;
    let width = class.len();
    let mut layers = builder.embeddings(class, &weights.get::<3>("embeddings.position_embeddings")?.0, width)?;
    layers.extend(builder.blocks(width)?);
    layers.extend([builder.norm("layernorm", width)?, ClassAndMean {}.into()]);
    Ok(layers)
}

pub struct Builder<'a> {
    weights: &'a Weights<'a>,
    config: &'a Value,
    naming: &'a Naming,
    pub activation: Activation,
}

impl<'a> Builder<'a> {
    pub fn new(weights: &'a Weights<'a>, config: &'a Value, naming: &'a Naming) -> Result<Self> {
        let activation = match config["hidden_act"].as_str().unwrap_or(naming.activation) {
            "gelu" if config["use_swiglu_ffn"] != true => Activation::Gelu,
            "quick_gelu" => Activation::QuickGelu,
            "gelu_pytorch_tanh" | "gelu_new" => Activation::GeluTanh,
            _ => return Err(unsupported("this variant of the transformer")),
        };
        Ok(Self { weights, config, naming, activation })
    }

    /// From a picture to its tokens. `class` is empty if there is no class token.
    pub fn embeddings(&self, class: Vec<f32>, positions: &[f32], width: usize) -> Result<Vec<Layer>> {
        let (patches, size) = self.weights.convolution(self.naming.patches)?;
        let window = Window { size, stride: size, padding: 0 };
        let positions = resampled(positions, class.len(), width, SIDE / size)?;
        let linear = patches.then(Activation::Identity);
        Ok(vec![Convolution::new(window, linear).into(), Tokens { class: class.into(), positions }.into()])
    }

    pub fn norm(&self, name: &str, width: usize) -> Result<Layer> {
        let part = |part: &str| self.weights.vector(&format!("{name}.{part}"), width).map(Tensor::from);
        let epsilon = self.config["layer_norm_eps"].as_f64().unwrap_or(self.naming.epsilon) as f32;
        Ok(LayerNorm { scale: part("weight")?, shift: part("bias")?, epsilon }.into())
    }

    /// Twelve is what `transformers` assumes.
    fn count(&self, key: &str) -> usize {
        self.config[key].as_u64().unwrap_or(12) as usize
    }

    pub fn heads(&self) -> usize {
        self.count("num_attention_heads")
    }

    pub fn blocks(&self, width: usize) -> Result<Vec<Layer>> {
        let Self { weights, naming, .. } = self;
        let heads = self.heads();
        let [query, key, value, output] = naming.attention;
        let mut layers = Vec::new();
        for block in 0..self.count("num_hidden_layers") {
            let name = |part: &str| format!("{}.{block}.{part}", naming.block);
            let linear = |part: &str| weights.linear(&name(part));
            let branch = |index: usize, mut body: Vec<Layer>, mut last: Affine| -> Result<Vec<Layer>> {
                let scale = name(&format!("layer_scale{}.lambda1", index + 1));
                if weights.has(&scale) {
                    last = last.scaled(&weights.vector(&scale, width)?);
                }
                body.push(last.then(Activation::Identity).into());
                let norm = self.norm(&name(naming.norms[index]), width)?;
                let added =
                    |body| Layer::from(Residual { body, shortcut: Vec::new(), activation: Activation::Identity });
                Ok(if naming.normalises_first {
                    vec![added([vec![norm], body].concat())]
                } else {
                    vec![added(body), norm]
                })
            };
            let queries = linear(query)?.scaled(&vec![(heads as f32 / width as f32).sqrt(); width]);
            let all = queries.beside(linear(key)?)?.beside(linear(value)?)?.then(Activation::Identity);
            layers.extend(branch(0, vec![all.into(), Attention { heads }.into()], linear(output)?)?);
            layers.extend(branch(
                1,
                vec![linear(naming.mlp[0])?.then(self.activation).into()],
                linear(naming.mlp[1])?,
            )?);
        }
        Ok(layers)
    }
}

/// The position embeddings for a grid of `side` × `side` patches. The first `kept` values are the class token's.
fn resampled(stored: &[f32], kept: usize, width: usize, side: usize) -> Result<Tensor<f32>> {
    let stored_side = (stored.len().saturating_sub(kept) / width).isqrt();
    Error::unless_sound(
        stored_side > 0 && kept + stored_side.pow(2) * width == stored.len(),
        "the position embeddings",
    )?;
    let mut resampled = stored[..kept].to_vec();
    resampled.resize(kept + side * side * width, 0.0);
    for (patch, out) in resampled[kept..].chunks_exact_mut(width).enumerate() {
        for (row, row_weight) in cubic_taps(patch / side, side, stored_side) {
            for (col, col_weight) in cubic_taps(patch % side, side, stored_side) {
                add_scaled(out, row_weight * col_weight, &stored[kept + (row * stored_side + col) * width..]);
            }
        }
    }
    Ok(Tensor::new(&[resampled.len() / width, width], resampled))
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
