//! Logistic regression on pixels scaled to 0..1, with its weights saved as a picture.

mod common;

use common::{Outcome, SIDE, check_on_fresh_bars, save_bars};
use image::imageops::{FilterType, resize};
use image::{GrayImage, Luma};
use sortal::models::Fitted;
use sortal::{FeatureChoice, Trainer};

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    save_bars(folder.path(), 600, 0)?;
    let model =
        Trainer::default().features(FeatureChoice::Pixels).model("logistic").train(sortal::read(&folder)?)?.model;
    check_on_fresh_bars("pixels, logistic", &model)?;

    // Bright pixels speak for a vertical bar, and dark ones for a horizontal bar.
    let Some(Fitted::Linear(linear)) = model.classifiers().next() else { return Err("the model is not linear".into()) };
    let largest = linear.weights().iter().fold(0.0, |largest, weight| weight.abs().max(largest));
    let shade = |x: u32, y: u32| Luma([(127.5 + 127.5 * linear.weights()[(y * SIDE + x) as usize] / largest) as u8]);
    let path = std::env::args().nth(1).unwrap_or("weights.png".into());
    resize(&GrayImage::from_fn(SIDE, SIDE, shade), 256, 256, FilterType::Nearest).save(&path)?;
    println!("weights saved as {path}");
    Ok(())
}
