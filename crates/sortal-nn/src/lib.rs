//! Sortal's networks. An architecture is data: a list of layers from a small closed set, each with
//! its own tuned forward pass.

mod layers;
mod network;
mod pretrained;

pub use network::Network;
pub use pretrained::Source;
