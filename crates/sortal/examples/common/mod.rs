//! Generated pictures for the worked examples.

use std::path::Path;

use image::{GrayImage, Luma};
use rand::RngExt;
use sortal::{Context, Estimate, Model};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const SIDE: u32 = 16;

/// Saves noisy pictures of one vertical or horizontal bar, in a folder for each class. The bars
/// lie in the middle half: placed anywhere, no weighted sum of pixels could tell them apart.
pub fn save_bars(folder: &Path, pictures: usize, seed: u64) -> Outcome {
    let rng = &mut Context::default().with_seed(seed).rng("bars");
    for index in 0..pictures {
        let is_vertical = index % 2 == 0;
        let start = rng.random_range(SIDE / 4..3 * SIDE / 4 - 1);
        let picture = GrayImage::from_fn(SIDE, SIDE, |x, y| {
            let is_bar = (start..start + 2).contains(if is_vertical { &x } else { &y });
            Luma([rng.random_range(0..110) + if is_bar { 145 } else { 0 }])
        });
        let class = folder.join(if is_vertical { "vertical" } else { "horizontal" });
        std::fs::create_dir_all(&class)?;
        picture.save(class.join(format!("{index}.png")))?;
    }
    Ok(())
}

/// On pictures that were made after training.
pub fn accuracy_on_fresh_bars(model: &Model) -> Outcome<Estimate> {
    let folder = tempfile::tempdir()?;
    save_bars(folder.path(), 1000, 1)?;
    Ok(model.evaluate(sortal::read(&folder)?, &Context::default())?.accuracy)
}

/// Prints that accuracy, and fails if it is below 0.99.
pub fn check_on_fresh_bars(name: &str, model: &Model) -> Outcome {
    let accuracy = accuracy_on_fresh_bars(model)?;
    println!("{name}: accuracy {accuracy}");
    if accuracy.value >= 0.99 { Ok(()) } else { Err("the accuracy is below 0.99".into()) }
}
