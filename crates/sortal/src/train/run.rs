//! What the stages of one training share.

use std::time::{Duration, Instant};

use sortal_core::{Context, Result};

use super::featurise::Featurised;
use super::{Cluster, Trainer, checks, class_list, compatibility, distributed};
use crate::calibrate::Calibration;
use crate::data::Data;
use crate::decide::{Decisions, Rules};
use crate::features::FeatureChoice;
use crate::models::family::Family;
use crate::models::network::{Mlp, NetworkKind, Recipe};
use crate::notice::Notice;
use crate::options;
use crate::select::{Preset, Request};
use crate::split::{Rows, SplitPlan, Training};

/// The share of a time limit that goes to the tested model, if another is fitted after it.
const TESTED_SHARE: f64 = 0.6;
/// The share of a time limit that goes to choosing and fitting; the rest is for what follows.
const SEARCH_SHARE: f64 = 0.85;

pub struct Run<'a> {
    pub options: &'a options::Training,
    pub decisions: &'a Decisions,
    pub context: &'a Context,
    pub cluster: Option<&'a dyn Cluster>,
    pub needs_figures: bool,
    /// Whether an earlier model has given the figures.
    pub is_refit: bool,
    /// Of a network that learns its own features from pictures or text, until it turns out that it does not help.
    pub feature_network: Option<Recipe>,
    pub request: Request,
    pub notices: Vec<Notice>,
    time_limit: Option<Duration>,
    /// The share of it that the present model may use up.
    portion: f64,
    started: Instant,
}

impl<'a> Run<'a> {
    /// Checks all that can be checked before the slow work begins.
    pub fn new(
        trainer: &'a Trainer,
        data: &Data,
        cluster: Option<&'a dyn Cluster>,
        needs_figures: bool,
    ) -> Result<Self> {
        let Trainer { options, decisions, checkpoints, context } = trainer;
        let recipe = compatibility::recipe(trainer)?;
        sortal_nn::check_device(context.device())?;
        let mut request = Request {
            fixed: options.settings(),
            multiclass: options.multiclass,
            reduce: options.reduce()?,
            encodes_targets: options.features.features.contains(&FeatureChoice::TargetEncoding),
            calibrates: options.calibrating.calibration != Calibration::None,
            balances_classes: options.class_weight.is_some(),
            checkpoints: checkpoints.clone(),
            holds_no_rows: options.no_examples,
            effort: options.effort,
            ..Request::default()
        };
        let feature_network = recipe.clone().filter(|recipe| recipe.kind != NetworkKind::Mlp);
        if feature_network.is_none() {
            // Settings without a model are for the model that the search starts from.
            let name = options.named_model().or((!request.fixed.is_empty()).then_some("logistic"));
            request.preset = name.and_then(Preset::named);
            request.family = request.preset.map(|it| it.family).or(name).map(Family::named).transpose()?;
            if let Some(preset) = request.preset {
                request.fixed = preset.settings().into_iter().chain(request.fixed).collect();
            }
            if let Some(recipe) = &recipe {
                request.fixed = Mlp::params(recipe);
            }
            if let Some(family) = request.family {
                family.validating(&request.fixed)?;
            }
        }
        let doubts = class_list::check(data)?;
        compatibility::with_data(trainer, data)?;
        if cluster.is_some() {
            distributed::check(options, &request, data)?;
        }
        let notices = data.parts().iter().flat_map(|part| part.notices.clone()).chain(doubts).collect();
        let time_limit = options.duration()?;
        let mut run = Self {
            options,
            decisions,
            context,
            cluster,
            needs_figures,
            is_refit: false,
            feature_network,
            request,
            notices,
            time_limit,
            portion: 1.0,
            started: Instant::now(),
        };
        run.restart_clock();
        Ok(run)
    }

    /// Whether it is for Sortal to choose among pretrained networks and their layers.
    pub fn chooses_networks(&self) -> bool {
        let is_auto = self.request.family.is_none() && self.feature_network.is_none();
        (is_auto || self.request.preset.is_some_and(|preset| preset.blocks.is_some())) && self.request.reduce.is_none()
    }

    /// Whether work of so many seconds of one ordinary core leaves most of the time limit.
    pub fn has_time_for(&self, seconds: f64) -> bool {
        self.time_limit.is_none_or(|limit| seconds / rayon::current_num_threads() as f64 <= limit.as_secs_f64() / 2.0)
    }

    /// The time limit counts from now, since the pass of a pretrained network is not part of it.
    pub fn restart_clock(&mut self) {
        self.started = Instant::now();
        self.spend(self.portion);
    }

    /// Does work that the time limit does not count.
    pub fn off_the_clock<T>(&mut self, work: impl FnOnce(&Self) -> T) -> T {
        let before = Instant::now();
        let result = work(self);
        self.started += before.elapsed();
        self.spend(self.portion);
        result
    }

    /// Lets the work go on until this `portion` of the time limit has passed.
    pub fn spend(&mut self, portion: f64) {
        self.portion = portion;
        self.request.deadline = self.time_limit.map(|limit| self.started + limit.mul_f64(portion * SEARCH_SHARE));
    }

    pub fn end(&self) -> Option<Instant> {
        self.time_limit.map(|limit| self.started + limit.mul_f64(self.portion))
    }

    /// When this `share` of the present model's time will have passed, from now.
    pub fn after_share(&self, share: f64) -> Option<Instant> {
        self.time_limit.map(|limit| Instant::now() + limit.mul_f64(self.portion * share))
    }

    pub fn rules(&self, training: &Rows<Training>, classes: &[String]) -> Result<Rules> {
        let totals: Vec<_> = training.heads().iter().map(|targets| targets.class_totals(training.classes())).collect();
        Rules::new(self.decisions, &totals, classes, training.is_multi_label(), self.request.balances_classes)
    }

    pub fn plan_split(&mut self, Featurised { classes, parts, .. }: &Featurised) -> Result<SplitPlan> {
        let reserved_share = |training: &Rows<Training>| {
            // On a cluster the model is fitted on every row of the sample, and on more.
            Ok(self.rules(training, classes)?.reserved_share(training.count()).filter(|_| self.cluster.is_none()))
        };
        let is_fitted_once = self.options.named_model().and_then(NetworkKind::named).is_some();
        let plan = SplitPlan::new(parts, self.options.test_size, is_fitted_once, reserved_share, self.context)?;
        if plan.tests_on_the_latest() {
            self.spend(TESTED_SHARE);
        }
        let data = parts.main.data;
        if data.groups.is_some() {
            checks::of_groups(&plan.apply(parts).training, classes).map_err(|error| error.at(&data.path))?;
        }
        if data.times.is_some() {
            checks::of_times(&parts.main.all_for_training(), &plan.apply(parts).training, classes)
                .map_err(|error| error.at(&data.path))?;
        }
        Ok(plan)
    }
}
