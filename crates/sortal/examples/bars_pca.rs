//! Twenty principal components with softmax regression, beside two designed features.

mod common;

use common::{Outcome, check_on_fresh_bars, save_bars};
use sortal::{FeatureChoice, Reduce, Trainer};

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    save_bars(folder.path(), 600, 0)?;
    // For two classes, softmax regression is logistic regression.
    let softmax = |features: FeatureChoice| Trainer::default().model("logistic").features(features);
    for (name, trainer) in [
        (
            "20 components of the pixels",
            softmax(FeatureChoice::Pixels).reduce(Reduce::Pca { components: 20, whiten: false }),
        ),
        ("hog", softmax(FeatureChoice::Hog)),
        ("edges", softmax(FeatureChoice::Edges)),
    ] {
        check_on_fresh_bars(name, &trainer.train(sortal::read(&folder)?)?.model)?;
    }
    Ok(())
}
