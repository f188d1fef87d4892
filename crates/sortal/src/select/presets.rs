//! The candidates of `auto` that are not just a family with its usual features and settings.

use serde_json::{Value, json};

use crate::features::Blocks;
use crate::models::learner::Params;

/// With so many levels, a category is better known by its class shares than by a weight for each.
pub const MANY_LEVELS: usize = 21;

#[derive(Clone, Copy)]
pub struct Preset {
    /// Its name on the leaderboard.
    pub id: &'static str,
    pub family: &'static str,
    settings: fn() -> Value,
    /// Where the classes are few, categories become class shares if one has at least so many levels.
    pub encodes_targets_from: Option<usize>,
    /// Whether numbers get a periodic embedding.
    pub embeds_numbers: bool,
    /// If it is for what pretrained networks see.
    pub blocks: Option<Blocks>,
}

const PRESETS: [Preset; 7] = [
    Preset::LAST_LAYER,
    Preset { id: "layers-logistic", blocks: Some(Blocks::AllLayers), ..Preset::plain("logistic") },
    Preset { id: "encoder-svm", blocks: Some(Blocks::LastLayer), ..Preset::plain("svm") },
    Preset { id: "encoded-logistic", encodes_targets_from: Some(1), ..Preset::plain("logistic") },
    Preset { id: "additive-logistic", embeds_numbers: true, ..Preset::plain("logistic") },
    Preset {
        id: "random-boosting",
        settings: || json!({"max_features": 0.5, "splitter": "random"}),
        encodes_targets_from: Some(1),
        ..Preset::plain("boosting")
    },
    Preset {
        id: "embedded-mlp",
        // A strong decay does more than early stopping would, and costs no rows.
        settings: || {
            json!({
                "hidden_layer_sizes": [128, 64], "folds": 5, "epochs": 40, "early_stopping": false,
                "learning_rate_init": 0.01, "weight_decay": 3, "alpha": 0.1, "dropout": 0.1,
            })
        },
        embeds_numbers: true,
        encodes_targets_from: Some(MANY_LEVELS),
        ..Preset::plain("mlp")
    },
];

impl Preset {
    pub const LAST_LAYER: Self =
        Self { id: "encoder-logistic", blocks: Some(Blocks::LastLayer), ..Self::plain("logistic") };

    pub const fn plain(family: &'static str) -> Self {
        Self {
            id: family,
            family,
            settings: || json!({}),
            encodes_targets_from: None,
            embeds_numbers: false,
            blocks: None,
        }
    }

    pub fn ids() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|preset| preset.id)
    }

    pub fn named(id: &str) -> Option<Self> {
        PRESETS.into_iter().find(|preset| preset.id == id)
    }

    /// Those that it fixes.
    pub fn settings(&self) -> Params {
        (self.settings)().as_object().cloned().unwrap_or_default()
    }
}
