//! BERT (Devlin et al., 2019) and the encoders that have its layers: DistilBERT, RoBERTa and XLM-RoBERTa.
//! Each branch is normalised after it has been added.

use serde_json::Value;
use sortal_core::kernels::add_scaled;
use sortal_core::{Error, Result, Tensor};

use super::transformer::{Builder, Naming};
use super::unsupported;
use super::weights::Weights;
use crate::Network;
use crate::layers::{ClassToken, MeanPool, UnitLength};

/// Attention costs the square of a window's length, so none is longer.
const MAX_WINDOW: usize = 512;

const BERT: Naming = Naming {
    patches: "",
    block: "encoder.layer",
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    normalises_first: false,
    attention: ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"],
    mlp: ["intermediate.dense", "output.dense"],
    epsilon: 1e-12,
    activation: "gelu",
};
const DISTILBERT: Naming = Naming {
    block: "transformer.layer",
    norms: ["sa_layer_norm", "output_layer_norm"],
    attention: ["attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"],
    mlp: ["ffn.lin1", "ffn.lin2"],
    ..BERT
};

pub fn recognises(config: &Value) -> bool {
    matches!(config["model_type"].as_str(), Some("bert" | "distilbert" | "roberta" | "xlm-roberta"))
}

/// `sentence` and `pooling` are the settings of sentence-transformers, or null.
pub fn network(weights: &Weights, config: &Value, [sentence, pooling]: &[Value; 2]) -> Result<Network> {
    if config["position_embedding_type"].as_str().is_some_and(|kind| kind != "absolute") || config["is_decoder"] == true
    {
        return Err(unsupported("this variant of BERT"));
    }
    let mut config = config.clone();
    let kind = config["model_type"].as_str().unwrap_or_default().to_owned();
    if kind == "distilbert" {
        for (own, usual) in
            [("n_layers", "num_hidden_layers"), ("n_heads", "num_attention_heads"), ("activation", "hidden_act")]
        {
            config[usual] = config[own].clone();
        }
    }
    let builder = Builder::new(weights, &config, if kind == "distilbert" { &DISTILBERT } else { &BERT })?;

    let (words, [vocabulary, width]) = weights.get("embeddings.word_embeddings.weight")?;
    let (mut positions, [places, same_width]) = weights.get("embeddings.position_embeddings.weight")?;
    // RoBERTa counts positions from after its padding token.
    let skipped = if kind.ends_with("roberta") { config["pad_token_id"].as_u64().unwrap_or(1) as usize + 1 } else { 0 };
    Error::unless_sound(same_width == width && places > skipped, "the position embeddings")?;
    let asked = sentence["max_seq_length"].as_u64().map_or(MAX_WINDOW, |longest| longest as usize);
    let longest = (places - skipped).min(asked).min(MAX_WINDOW);
    positions = positions[skipped * width..][..longest * width].into();
    // Every token is of the first type.
    if weights.has("embeddings.token_type_embeddings.weight") {
        let (types, _) = weights.get::<2>("embeddings.token_type_embeddings.weight")?;
        positions.chunks_exact_mut(width).for_each(|position| add_scaled(position, 1.0, &types));
    }

    let mut network =
        Network::of_tokens(Tensor::new(&[vocabulary, width], words), Tensor::new(&[longest, width], positions));
    network.layers.push(builder.norm("embeddings.LayerNorm", width)?);
    network.layers.extend(builder.blocks(width)?);
    let network = if pooling["pooling_mode_cls_token"] == true || pooling["pooling_mode"] == "cls" {
        network.then(ClassToken {})
    } else {
        network.then(MeanPool {})
    };
    Ok(network.then(UnitLength {}))
}
