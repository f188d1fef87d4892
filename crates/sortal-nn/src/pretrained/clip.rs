//! CLIP's image tower (Radford et al., 2021). Its vector is the class token, projected into the
//! space that it shares with text if the checkpoint has that projection.

use serde_json::Value;
use sortal_core::Result;

use super::transformer::{Builder, Naming};
use super::weights::Weights;
use crate::layers::{Activation, ClassToken, Layer};

pub const NAMING: Naming = Naming {
    patches: "embeddings.patch_embedding",
    block: "encoder.layers",
    norms: ["layer_norm1", "layer_norm2"],
    normalises_first: true,
    attention: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"],
    mlp: ["mlp.fc1", "mlp.fc2"],
    epsilon: 1e-5,
    activation: "quick_gelu",
};

pub const MEAN: [f32; 3] = [0.481_454_66, 0.457_827_5, 0.408_210_73];
pub const STD: [f32; 3] = [0.268_629_54, 0.261_302_6, 0.275_777_1];

pub fn layers(weights: &Weights, config: &Value) -> Result<Vec<Layer>> {
    let builder = Builder::new(weights, config.get("vision_config").unwrap_or(config), &NAMING)?;
    let (positions, [_, width]) = weights.get("embeddings.position_embedding.weight")?;
    let mut layers = builder.embeddings(weights.vector("embeddings.class_embedding", width)?, &positions, width)?;
    layers.push(builder.norm("pre_layrnorm", width)?);
    layers.extend(builder.blocks(width)?);
    layers.extend([ClassToken {}.into(), builder.norm("post_layernorm", width)?]);
    if weights.has("visual_projection.weight") {
        layers.push(weights.linear("visual_projection")?.then(Activation::Identity).into());
    }
    Ok(layers)
}
