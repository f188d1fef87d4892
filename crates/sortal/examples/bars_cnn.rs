//! A small convolutional network that is spelled out layer by layer, beside Sortal's own.

mod common;

use common::{Outcome, accuracy_on_fresh_bars, check_on_fresh_bars, save_bars};
use sortal::Trainer;

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    save_bars(folder.path(), 600, 0)?;
    // A convolution of 16 channels, pooling, one of 32, global average pooling, and a dense layer.
    let small = Trainer::default()
        .model("cnn")
        .set("channels", [16, 32])
        .set("normalize", false)
        .set("global_pooling", true)
        .set("hidden_layer_sizes", ())
        .set("solver", "adam")
        .set("learning_rate_init", 0.001)
        .set("schedule", "constant")
        .set("batch_size", 32)
        .set("early_stopping", false)
        .epochs(10);
    let model = small.train(sortal::read(&folder)?)?.model;
    for epoch in model.summary().network.iter().flat_map(|run| &run.history.epochs) {
        println!("epoch {}: loss {:.4}", epoch.epoch, epoch.training);
    }
    println!("the small network: accuracy {}", accuracy_on_fresh_bars(&model)?);
    check_on_fresh_bars("cnn", &Trainer::default().model("cnn").train(sortal::read(&folder)?)?.model)
}
