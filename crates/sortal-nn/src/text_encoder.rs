//! A pretrained network that turns a text into a vector of unit length, or into one from each of several layers.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{add_scaled, unit_length};
use sortal_core::{Error, Result};

use crate::layers::PADDING;
use crate::tokeniser::Tokeniser;
use crate::{Network, rewrite};

/// A longer text is read in so many windows, spread from its beginning to its end.
const MAX_WINDOWS: usize = 4;
/// No more bytes of a text are cut into tokens, for each token that could be read.
const BYTES_PER_TOKEN: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct TextEncoder {
    pub(crate) tokeniser: Tokeniser,
    /// It ends in a pooling and unit length.
    pub(crate) network: Network,
}

/// Where each of `count` pieces of `len` begins, if they are spread evenly over `total`.
fn spread(count: usize, len: usize, total: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |piece| piece * (total - len) / (count - 1))
}

impl TextEncoder {
    /// From one window, filled up to its input, to that window's vector.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// With the weights of a [`Self::network`] that has been trained.
    pub fn tuned(&self, network: Network) -> Self {
        Self { tokeniser: self.tokeniser.clone(), network }
    }

    /// One that also pools its tokens after each third of its blocks.
    pub fn with_middle_layers(&self) -> Self {
        let Network { input, layers } = &self.network;
        self.tuned(Network { input: *input, layers: rewrite::with_readouts(layers, 3, &layers[layers.len() - 2..]) })
    }

    /// How many layers' vectors it gives. The last layer's comes last.
    pub fn readouts(&self) -> usize {
        rewrite::readouts(&self.network.layers)
    }

    pub fn quantised(&self) -> Self {
        self.tuned(self.network.quantised())
    }

    pub fn is_quantised(&self) -> bool {
        rewrite::is_quantised(&self.network.layers)
    }

    /// The length of its vectors. Fails unless its tokeniser works and every layer fits the one before it.
    pub fn outputs(&self) -> Result<usize> {
        self.tokeniser.built()?;
        let input = self.network.input;
        Error::unless_sound(self.network.takes_tokens() && input.positions() > 2, "the text encoder and its tokens")?;
        self.network.check()
    }

    /// About how many multiplications one token takes.
    pub fn work(&self) -> usize {
        self.network.work() / self.network.input.positions()
    }

    /// The token ids that it reads of a text: one or more windows, each with the special tokens around it.
    pub fn windows(&self, text: &str) -> Vec<Vec<u32>> {
        let tokeniser = self.tokeniser.built().expect("the tokeniser is checked when an encoder is made or loaded");
        let room = self.network.input.positions() - 2;
        let piece = BYTES_PER_TOKEN * room;
        let mut text = Cow::Borrowed(text);
        if text.len() > MAX_WINDOWS * piece {
            let cut = |start: usize| &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + piece)];
            text = Vec::from_iter(spread(MAX_WINDOWS, piece, text.len()).map(cut)).join(" ").into();
        }
        let ids = tokeniser.ids(&text);
        let [first, last] = tokeniser.ends;
        let window = |ids: &[u32]| [&[first], ids, &[last]].concat();
        match ids.len().div_ceil(room) {
            0 => vec![window(&[])],
            count @ ..=MAX_WINDOWS => ids.chunks(ids.len().div_ceil(count)).map(window).collect(),
            _ => spread(MAX_WINDOWS, room, ids.len()).map(|start| window(&ids[start..][..room])).collect(),
        }
    }

    /// Writes a window as its network takes it.
    pub fn fill(window: &[u32], input: &mut [f32]) {
        input.fill(PADDING);
        input.iter_mut().zip(window).for_each(|(out, &id)| *out = id as f32);
    }

    /// The vector of each text, given its [windows](Self::windows): their mean, at unit length for each layer.
    /// The calling thread works them out together, and none depends on another.
    pub fn embed(&self, texts: &[&[Vec<u32>]]) -> Vec<Vec<f32>> {
        let longest = self.network.input.values();
        let windows = Vec::from_iter(texts.iter().copied().flatten());
        let mut inputs = vec![0.0; windows.len() * longest];
        inputs.chunks_exact_mut(longest).zip(&windows).for_each(|(input, window)| Self::fill(window, input));
        let outputs = self.network.apply(inputs);
        let width = outputs.len() / windows.len();
        let mut outputs = outputs.chunks_exact(width);
        let pooled = |windows: &&[Vec<u32>]| {
            let mut vector = vec![0.0; width];
            outputs.by_ref().take(windows.len()).for_each(|own| add_scaled(&mut vector, 1.0, own));
            vector.chunks_mut(width.div_ceil(self.readouts())).for_each(unit_length);
            vector
        };
        texts.iter().map(pooled).collect()
    }
}
