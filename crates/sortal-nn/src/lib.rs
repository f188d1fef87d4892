//! Sortal's networks. An architecture is data: a list of layers from a small closed set, each with
//! its own tuned forward and backward pass.

pub mod architectures;
mod attack;
mod backbone;
mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod layers;
mod network;
mod pretrained;
mod rewrite;
mod session;
#[cfg(test)]
mod tests;
mod text_encoder;
mod tokeniser;
pub mod training;

pub use attack::{Attack, Bounds, Norm};
pub use backbone::Backbone;
pub use layers::{Activation, PADDING, Shape};
pub use network::Network;
pub use pretrained::Source;
pub use session::{Session, check_device};
pub use text_encoder::TextEncoder;
