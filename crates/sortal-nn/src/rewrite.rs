//! Other forms of a list of layers: in int8 and back, and with the outputs of its middle blocks.

use crate::layers::{Embedding, Fork, Int8Linear, Layer, Residual};

fn replaced(layers: &[Layer], replacement: &dyn Fn(&Layer) -> Option<Layer>) -> Vec<Layer> {
    let inner = |layers: &[Layer]| replaced(layers, replacement);
    let of_layer = |layer: &Layer| match layer {
        Layer::Residual(own) => Residual { body: inner(&own.body), shortcut: inner(&own.shortcut), ..*own }.into(),
        Layer::Fork(own) => Fork { side: inner(&own.side), main: inner(&own.main) }.into(),
        _ => replacement(layer).unwrap_or_else(|| layer.clone()),
    };
    layers.iter().map(of_layer).collect()
}

pub fn quantised(layers: &[Layer]) -> Vec<Layer> {
    replaced(layers, &|layer| match layer {
        Layer::Linear(linear) => Int8Linear::new(linear).map(Layer::from),
        Layer::Embedding(own) => {
            Some(Embedding { words: own.words.quantised(), positions: own.positions.clone() }.into())
        }
        _ => None,
    })
}

pub fn dequantised(layers: &[Layer]) -> Vec<Layer> {
    replaced(layers, &|layer| match layer {
        Layer::Int8Linear(linear) => Some(linear.dequantised().clone().into()),
        Layer::Embedding(own) => {
            Some(Embedding { words: own.words.dequantised(), positions: own.positions.clone() }.into())
        }
        _ => None,
    })
}

/// Whether any layer, however deep, is such a one.
fn has(layers: &[Layer], is_meant: fn(&Layer) -> bool) -> bool {
    layers.iter().any(|layer| match layer {
        Layer::Residual(Residual { body: one, shortcut: other, .. }) | Layer::Fork(Fork { side: one, main: other }) => {
            has(one, is_meant) || has(other, is_meant)
        }
        _ => is_meant(layer),
    })
}

pub fn is_transformer(layers: &[Layer]) -> bool {
    has(layers, |layer| matches!(layer, Layer::Attention(_)))
}

pub fn is_quantised(layers: &[Layer]) -> bool {
    has(layers, |layer| matches!(layer, Layer::Int8Linear(_)))
}

/// The layer at which each residual block begins. A transformer's block is two branches.
pub fn blocks(layers: &[Layer]) -> Vec<usize> {
    let begins_block = |layer: &Layer| {
        let Layer::Residual(residual) = layer else { return false };
        residual.body.iter().any(|layer| matches!(layer, Layer::Convolution(_) | Layer::Attention(_)))
    };
    (0..layers.len()).filter(|&index| begins_block(&layers[index])).collect()
}

/// Cuts the blocks into so many even `stages`. After each but the last, `readout` makes a vector, and those come
/// before the vector of the whole.
pub fn with_readouts(layers: &[Layer], stages: usize, readout: &[Layer]) -> Vec<Layer> {
    let blocks = blocks(layers);
    let mut layers = layers.to_vec();
    for stage in (1..stages).rev().filter(|_| blocks.len() >= stages) {
        let main = layers.split_off(blocks[stage * blocks.len() / stages]);
        layers.push(Fork { side: readout.into(), main }.into());
    }
    layers
}

/// How many vectors lie side by side in the output.
pub fn readouts(layers: &[Layer]) -> usize {
    if let Some(Layer::Fork(fork)) = layers.last() { 1 + readouts(&fork.main) } else { 1 }
}
