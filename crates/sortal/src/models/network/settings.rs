//! What can be set of a network, and what the data's size suggests for the rest.

use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::flags::{ADVERSARIAL, MODEL, SET};
use sortal_core::{Context, Error, Result};
use sortal_nn::architectures::{Cnn, Mlp, Vit};
use sortal_nn::training::{Method, Schedule, TrainingLoop, TrainingState};
use sortal_nn::{Activation, Attack, Network, Norm, Shape};

use super::Criterion;
use super::NetworkKind::{self, Finetune};
use crate::models::family::parse;
use crate::models::learner::{Params, require};
use crate::models::{LogisticLoss, Loss};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Solver {
    Adamw,
    Adam,
    Sgd,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "give a whole number, or several with commas")]
enum Widths {
    None,
    One(usize),
    Several(Vec<usize>),
}

impl Widths {
    fn all(&self) -> &[usize] {
        match self {
            Self::None => &[],
            Self::One(width) => std::slice::from_ref(width),
            Self::Several(widths) => widths,
        }
    }
}

/// A setting that has no meaning for a kind of network stays as it is here.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Settings {
    epochs: Option<usize>,
    batch_size: Option<usize>,
    solver: Option<Solver>,
    learning_rate_init: Option<f32>,
    schedule: Option<Schedule>,
    momentum: Option<f32>,
    weight_decay: Option<f32>,
    alpha: f32,
    max_grad_norm: Option<f32>,
    early_stopping: Option<bool>,
    n_iter_no_change: Option<usize>,
    loss: Option<LogisticLoss>,
    gamma: Option<f64>,
    attack_steps: Option<usize>,
    dropout: Option<f32>,
    #[serde(deserialize_with = "given")]
    hidden_layer_sizes: Option<Widths>,
    activation: Option<Activation>,
    folds: Option<usize>,
    size: Option<usize>,
    channels: Option<Widths>,
    normalize: Option<bool>,
    global_pooling: bool,
    patch_size: Option<usize>,
    width: Option<usize>,
    depth: Option<usize>,
    heads: Option<usize>,
    #[serde(deserialize_with = "count_or_all")]
    blocks: Option<usize>,
}

/// So that `none` means no layers, and not the default.
fn given<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<Widths>, D::Error> {
    Widths::deserialize(deserializer).map(Some)
}

fn count_or_all<'de, D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<usize>, D::Error> {
    match Value::deserialize(deserializer)? {
        all if all == "all" => Ok(Some(usize::MAX)),
        count => Option::deserialize(count).map_err(|_| serde::de::Error::custom("give a whole number, or all")),
    }
}

const SHARED_KEYS: &str = "epochs batch_size solver learning_rate_init schedule momentum weight_decay alpha max_grad_norm \
    early_stopping n_iter_no_change loss gamma attack_steps";
const OWN_KEYS: [&str; 4] = [
    "hidden_layer_sizes activation dropout folds",
    "size channels normalize global_pooling hidden_layer_sizes activation dropout",
    "size patch_size width depth heads dropout",
    "blocks",
];
const MLP_WIDTHS: [usize; 2] = [256, 256];
/// scikit-learn's names for the same things.
const ALIASES: [(&str, &str); 2] = [("max_iter", "epochs"), ("learning_rate", "learning_rate_init")];

/// A kind of network with its settings.
#[derive(Clone)]
pub struct Recipe {
    pub kind: NetworkKind,
    settings: Settings,
    given: Params,
    /// The size of the attack that it trains against.
    pub epsilon: Option<f64>,
    pub reads_text: bool,
}

impl Recipe {
    pub fn new(kind: NetworkKind, params: &Params, epsilon: Option<f64>) -> Result<Self> {
        let keys: Vec<&str> = OWN_KEYS[kind as usize].split(' ').chain(SHARED_KEYS.split(' ')).collect();
        let mut given = Params::new();
        for (key, value) in params {
            let key = ALIASES.iter().find(|(alias, _)| alias == key).map_or(key.as_str(), |(_, own)| own);
            // scikit-learn's learning_rate names a schedule.
            let key = if key == "learning_rate_init" && value.is_string() { "schedule" } else { key };
            if !keys.contains(&key) {
                let error = Error::input(format!("unknown setting `{key}`")).at(SET);
                return Err(error.help(format!("the settings of {} are {}", kind.name(), keys.join(", "))));
            }
            given.insert(key.into(), value.clone());
        }
        let recipe = Self { kind, settings: parse(&given)?, given, epsilon, reads_text: false };
        recipe.validate().map(|()| recipe).map_err(|error| error.at(SET))
    }

    fn validate(&self) -> Result<()> {
        let it = &self.settings;
        let counts = [
            ("epochs", it.epochs, 100_000),
            ("batch_size", it.batch_size, 1 << 24),
            ("n_iter_no_change", it.n_iter_no_change, 100_000),
            ("attack_steps", it.attack_steps, 1000),
            ("folds", it.folds, 20),
            ("size", it.size, 512),
            ("patch_size", it.patch_size, 64),
            ("width", it.width, 4096),
            ("depth", it.depth, 48),
            ("heads", it.heads, 64),
        ];
        for (key, count, most) in counts {
            require(
                count.is_none_or(|count| (1..=most).contains(&count)),
                format!("{key} must lie between 1 and {most}"),
            )?;
        }
        for (key, widths) in [("hidden_layer_sizes", &it.hidden_layer_sizes), ("channels", &it.channels)] {
            let widths = widths.as_ref().map_or(&[][..], Widths::all);
            let holds = widths.len() <= 48 && widths.iter().all(|width| (1..=65_536).contains(width));
            require(holds, format!("{key} takes up to 48 numbers between 1 and 65536"))?;
        }
        for (key, share) in [("dropout", it.dropout), ("momentum", it.momentum)] {
            require(
                share.is_none_or(|share| (0.0..1.0).contains(&share)),
                format!("{key} must be at least 0 and below 1"),
            )?;
        }
        for (key, value) in
            [("weight_decay", it.weight_decay), ("alpha", Some(it.alpha)), ("max_grad_norm", it.max_grad_norm)]
        {
            require(
                value.is_none_or(|value| (0.0..1e30).contains(&value)),
                format!("{key} must be finite and not negative"),
            )?;
        }
        require(
            it.learning_rate_init.is_none_or(|rate| rate > 0.0 && rate.is_finite()),
            "learning_rate_init must be above 0",
        )?;
        require(it.gamma.is_none_or(|gamma| (0.0..=20.0).contains(&gamma)), "gamma must lie between 0 and 20")?;
        require(
            self.folds() == 1 || self.epsilon.is_none(),
            format!("the mean of several folds gives no gradient for {ADVERSARIAL}"),
        )?;
        require(
            it.blocks != Some(0),
            format!("blocks must be at least 1; for a frozen network, use {MODEL} logistic"),
        )?;
        let Vit { width, heads, .. } = self.vit(Shape::sequence(1, 1));
        require(width.is_multiple_of(heads), format!("the width, {width}, must be a multiple of the heads, {heads}"))
    }

    /// The side to which pictures are brought, if the user chose it.
    pub fn side(&self) -> Option<usize> {
        self.settings.size
    }

    pub fn stops_early(&self) -> bool {
        self.settings.early_stopping != Some(false)
    }

    /// Whether the rows are too few to spare any for choosing among the few epochs of fine-tuning.
    pub fn spares_stopping_rows(&self, rows: usize) -> bool {
        const FEW_ROWS: usize = 3000;
        self.kind == Finetune && self.settings.early_stopping.is_none() && self.epsilon.is_none() && rows < FEW_ROWS
    }

    /// The most rows that early stopping needs. Under attack, each costs several passes.
    pub fn stopping_rows(&self) -> usize {
        if !self.stops_early() {
            0
        } else if self.epsilon.is_some() {
            1000
        } else {
            3000
        }
    }

    /// The networks to train and average.
    pub fn folds(&self) -> usize {
        self.settings.folds.unwrap_or(1)
    }

    /// Of a multi-layer perceptron.
    pub fn hidden_widths(&self) -> &[usize] {
        self.settings.hidden_layer_sizes.as_ref().map_or(&MLP_WIDTHS, Widths::all)
    }

    /// The most passes over so many rows.
    pub fn epochs(&self, rows: usize) -> usize {
        // The rows to see in all, and the fewest and most epochs.
        let (views, [fewest, most]) = match self.kind {
            NetworkKind::Mlp => (1_500_000, [5, 100]),
            NetworkKind::Cnn => (500_000, [5, 40]),
            NetworkKind::Vit => (700_000, [5, 60]),
            Finetune => (10_000, [3, 6]),
        };
        let views = if self.epsilon.is_some() { views / 2 } else { views };
        self.settings.epochs.unwrap_or((views / rows).clamp(fewest, most))
    }

    pub fn given(&self) -> &Params {
        &self.given
    }

    pub fn loss(&self) -> Loss {
        match self.settings.loss {
            Some(LogisticLoss::Focal) => Loss::Focal(self.settings.gamma.unwrap_or(2.0)),
            _ => Loss::Log,
        }
    }

    fn vit(&self, input: Shape) -> Vit {
        let it = &self.settings;
        let side = input.width.max(input.height);
        Vit {
            patch: it.patch_size.unwrap_or(side.div_ceil(if side <= 32 { 4 } else { 8 })),
            width: it.width.unwrap_or(96),
            depth: it.depth.unwrap_or(4),
            heads: it.heads.unwrap_or(it.width.map_or(3, |width| 1 << width.trailing_zeros().min(2))),
            dropout: it.dropout.unwrap_or(0.05),
        }
    }

    /// The layers that come after `entrance` and before the head, and the settings that describe them.
    pub fn body(&self, entrance: Network, context: &Context) -> Result<(Network, Value)> {
        let it = &self.settings;
        let input = entrance.input();
        let rng = &mut context.rng("weights");
        let activation = it.activation.unwrap_or(Activation::Relu);
        let dense = |usual: &'static [usize], dropout: f32| Mlp {
            hidden: it.hidden_layer_sizes.as_ref().map_or(usual, Widths::all),
            activation,
            dropout: it.dropout.unwrap_or(dropout),
        };
        match self.kind {
            NetworkKind::Mlp => {
                let mlp = dense(&MLP_WIDTHS, 0.1);
                Ok((mlp.after(entrance, rng)?, json!({"hidden_layer_sizes": mlp.hidden})))
            }
            NetworkKind::Cnn => {
                // Each stage halves the picture, until about four places are left along a side.
                let stages = (input.width.max(input.height) / 5).max(2).ilog2() as usize + 1;
                let usual: Vec<usize> = (0..stages).map(|stage| 32 << stage.min(2)).collect();
                let channels = it.channels.as_ref().map_or(&usual[..], Widths::all);
                let cnn =
                    Cnn { channels, normalises: it.normalize != Some(false), averages: it.global_pooling, activation };
                Ok((dense(&[128], 0.2).after(cnn.after(entrance, rng)?, rng)?, json!({"channels": channels})))
            }
            NetworkKind::Vit => {
                let vit = self.vit(input);
                Ok((
                    vit.after(entrance, rng)?,
                    json!({"patch_size": vit.patch, "width": vit.width, "depth": vit.depth}),
                ))
            }
            Finetune => {
                let blocks = self.trained_blocks(&entrance);
                Ok((entrance, json!({"blocks": blocks})))
            }
        }
    }

    /// All of a small network, and the last of a larger one.
    fn trained_blocks(&self, network: &Network) -> usize {
        const SMALL_WORK: usize = 2_500_000_000;
        const USUAL_TOKENS: usize = 64;
        let work = if network.takes_tokens() {
            network.work() / network.input().positions() * USUAL_TOKENS
        } else {
            network.work()
        };
        self.settings.blocks.unwrap_or(if work <= SMALL_WORK { usize::MAX } else { 4 }).min(network.blocks().len())
    }

    fn solver(&self) -> Solver {
        self.settings.solver.unwrap_or(Solver::Adamw)
    }

    pub fn initial_state(&self, network: Network) -> TrainingState {
        let method = match self.solver() {
            Solver::Sgd => Method::Sgd { momentum: self.settings.momentum.unwrap_or(0.9), nesterov: false },
            Solver::Adamw | Solver::Adam => Method::Adam {
                betas: [self.settings.momentum.unwrap_or(0.9), 0.999],
                epsilon: 1e-8,
                adds_epsilon_first: false,
            },
        };
        if self.kind != Finetune {
            return TrainingState::new(network, 0, method);
        }
        let blocks = network.blocks();
        let frozen = blocks.len() - self.trained_blocks(&network);
        // The words' own vectors stay as they are: they are most of the weights, and a batch has few of them.
        let first_layer =
            if frozen == 0 && !network.takes_tokens() { 0 } else { blocks.get(frozen).copied().unwrap_or(0) };
        let state = TrainingState::new(network, first_layer, method);
        if self.solver() == Solver::Sgd { state } else { state.with_relative_steps() }
    }

    /// `fingerprint` is that of the rows.
    pub fn training_loop(&self, rows: usize, criterion: &Criterion, fingerprint: u64) -> TrainingLoop {
        let it = &self.settings;
        let solver = self.solver();
        // The largest batch; the rates of Adam and of SGD; the decay.
        let (batch, rates, decay) = match self.kind {
            NetworkKind::Mlp => (128, [0.002, 0.05], 0.05),
            NetworkKind::Cnn => (64, [0.002, 0.05], 0.05),
            NetworkKind::Vit => (64, [0.001, 0.02], 0.1),
            Finetune => (if self.reads_text { 32 } else { 16 }, [0.001, 0.0005], 0.0),
        };
        let epochs = self.epochs(rows);
        let batch = it.batch_size.unwrap_or((rows / 16).clamp(8, batch)).min(rows);
        let decay = it.weight_decay.unwrap_or(if solver == Solver::Adamw { decay } else { 0.0 });
        let [decoupled, coupled] = if solver == Solver::Adamw { [decay, 0.0] } else { [0.0, decay] };
        TrainingLoop {
            epochs,
            batch,
            rate: it.learning_rate_init.unwrap_or(rates[usize::from(solver == Solver::Sgd)]),
            schedule: it.schedule.unwrap_or(Schedule::Cosine),
            l2: coupled + it.alpha / batch as f32,
            decay: decoupled,
            max_norm: Some(it.max_grad_norm.unwrap_or(5.0)).filter(|&norm| norm > 0.0),
            // The falling rate often brings a new best late.
            patience: it.n_iter_no_change.unwrap_or((epochs / 2).max(10)),
            attack: self.epsilon.map(|epsilon| Attack {
                norm: Norm::Linf,
                epsilon: epsilon as f32,
                steps: it.attack_steps.unwrap_or(5),
            }),
            starts_trained: self.kind == Finetune,
            chance_loss: criterion.chance_loss(),
            fingerprint: xxhash_rust::xxh3::xxh3_64_with_seed(json!(self.given).to_string().as_bytes(), fingerprint),
            deadline: None,
        }
    }

    /// The main settings of a run, and all that the user gave.
    pub fn described(&self, body: Value, training_loop: &TrainingLoop) -> Params {
        let mut params = body.as_object().cloned().unwrap_or_default();
        params.extend([
            ("epochs".into(), training_loop.epochs.into()),
            ("batch_size".into(), training_loop.batch.into()),
        ]);
        params.into_iter().chain(self.given.clone()).collect()
    }
}
