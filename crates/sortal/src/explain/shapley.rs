//! Shapley values by sampling (Štrumbelj and Kononenko, 2010): the parts are put back one by one, in
//! random orders and their reverses, and each gets the mean of the steps that it caused. However few
//! the orders, the steps add up to the whole change.

use rand::seq::SliceRandom;
use sortal_core::{Context, Result};

use super::{Attribution, Shares};
use crate::data::frame::Frame;
use crate::features::{BaselineValue, Content, Featuriser, Instance};

/// With more parts, neighbouring ones are taken together and share evenly.
const MAX_PLAYERS: usize = 128;
/// The same for a long text that goes through an encoder.
const MAX_ENCODED_PLAYERS: usize = 48;
const VARIANTS: usize = 600;
/// Where each variant needs a pass through a network.
const COSTLY_VARIANTS: usize = 100;
/// Variants that are in memory at a time.
const BLOCK: usize = 128;

/// `score` gives one number for each row of a frame.
pub fn shapley(
    instance: &Instance,
    baselines: &[BaselineValue],
    score: impl Fn(&Frame) -> Vec<f64>,
    context: &Context,
) -> Result<Attribution> {
    let contents = || instance.pieces.iter().map(|piece| &piece.content);
    let parts: usize = contents().map(Content::parts).sum();
    let is_long_text = |content: &Content| match content {
        Content::Text(_, words, featurisers) => {
            words.len() > MAX_ENCODED_PLAYERS && featurisers.iter().any(|it| matches!(it, Featuriser::Encoder(_)))
        }
        _ => false,
    };
    let is_encoded = contents().any(is_long_text);
    let size = parts.div_ceil(if is_encoded { MAX_ENCODED_PLAYERS } else { MAX_PLAYERS }).max(1);
    let players = parts.div_ceil(size);
    let is_costly =
        is_encoded || contents().any(|content| matches!(content, Content::Picture(_, _, maps) if maps.has_backbone()));
    let pairs = (if is_costly { COSTLY_VARIANTS } else { VARIANTS } / (2 * players.max(1))).clamp(1, 32);

    // For each order, the turn at which each player is put back.
    let rng = &mut context.rng("shapley");
    let mut turns = Vec::new();
    for _ in 0..pairs {
        let mut order: Vec<usize> = (0..players).collect();
        order.shuffle(rng);
        turns.extend([order.iter().map(|turn| players - 1 - turn).collect(), order]);
    }
    // The first two variants are nothing and everything; every order begins and ends with those.
    let inner = players.saturating_sub(1);
    let is_kept = |variant: usize, part: usize| match variant.checked_sub(2) {
        None => variant == 1,
        Some(step) => turns[step / inner][part / size] <= step % inner,
    };
    let variants = 2 + turns.len() * inner;
    let mut scores = Vec::new();
    for first in (0..variants).step_by(BLOCK) {
        context.check()?;
        let kept = |variant: usize, part: usize| is_kept(first + variant, part);
        scores.extend(score(&instance.variants(BLOCK.min(variants - first), kept, baselines)?));
    }
    let after = |order: usize, present: usize| match present {
        0 => scores[0],
        _ if present == players => scores[1],
        _ => scores[1 + order * inner + present],
    };
    let mut values = (0..parts).map(|part| {
        let player = part / size;
        let members = size.min(parts - part / size * size);
        let step = |(order, turns): (usize, &Vec<usize>)| after(order, turns[player] + 1) - after(order, turns[player]);
        turns.iter().enumerate().map(step).sum::<f64>() / (turns.len() * members) as f64
    });
    let shares = |content: &Content| Shares {
        parts: values.by_ref().take(content.parts()).collect(),
        grid: if let Content::Picture(_, side, _) = content { [*side; 2] } else { [0; 2] },
        ..Shares::default()
    };
    Ok(Attribution { base: scores[0], pieces: contents().map(shares).collect() })
}
