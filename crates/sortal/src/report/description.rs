//! What a model is, in plain words and as JSON.

use serde::Serialize;
use serde_json::{Value, json};
use sortal_core::flags::{COSTS, Mentions, NO_EXAMPLES, SPLIT, Spell};

use crate::calibrate::Calibration;
use crate::data::schema::Kind;
use crate::decide::{Goal, Promise};
use crate::features::Dtype;
use crate::novelty::DEFAULT_RATE;

use crate::model::Model;
use crate::models::classifier::Classifier;
use crate::models::family::HOLDING_ROWS;
use crate::models::learner::{Names, Params};
use crate::models::{Convergence, Scorer};
use crate::predict::Head;
use crate::select::Member;
use crate::split::{SplitKind, SplitSummary};
use crate::words::{count, grouped, list, names, percent, quoted, rounded};

/// One labelled line about a model.
#[derive(Clone, Debug, Serialize)]
pub struct Fact {
    pub topic: &'static str,
    pub text: String,
    #[serde(skip)]
    mentions: Mentions,
}

impl Fact {
    pub fn new(topic: &'static str, text: impl std::fmt::Display) -> Self {
        let (text, mentions) = Mentions::find(text);
        Self { topic, text, mentions }
    }

    /// Its text with another spelling of the options that it names.
    pub fn respelled(&self, spell: Spell) -> String {
        self.mentions.respell(&self.text, spell)
    }
}

/// Settings as `--set` takes them.
pub fn settings_text(settings: &Params) -> String {
    let text = |value: &Value| {
        value
            .as_str()
            .map(String::from)
            .or(value.as_f64().map(|number| number.to_string()))
            .or(value.is_null().then(|| "none".into()))
            .unwrap_or(value.to_string())
    };
    settings.iter().map(|(key, value)| format!("{key}={}", text(value))).collect::<Vec<_>>().join(", ")
}

impl Model {
    /// Whether it reads one column of text, and nothing else.
    pub fn takes_one_text(&self) -> bool {
        self.predictor.extractor.fields().map(|field| field.kind).eq([Kind::Text])
    }

    pub(super) fn noun(&self) -> &'static str {
        if self.takes_pictures() { "picture" } else { "row" }
    }

    fn columns_of(&self, kind: &str) -> Vec<&String> {
        self.predictor.extractor.fields().filter(|field| field.kind.noun() == kind).map(|field| &field.name).collect()
    }

    /// The kind of file that it predicts on, by example.
    pub fn example_input(&self) -> &'static str {
        match &self.predictor.layout {
            _ if self.takes_pictures() => "new-picture.jpg",
            layout if layout.has_documents => "new-text.txt",
            layout if layout.is_indexed => "new-rows.svm",
            _ => "new-rows.csv",
        }
    }

    /// The columns that it reads, one line for each kind.
    pub fn columns_text(&self) -> Vec<String> {
        let line = |kind: &str| {
            Some(self.columns_of(kind))
                .filter(|columns| !columns.is_empty())
                .map(|columns| format!("{kind}: {}", list(columns.iter().map(quoted), 40)))
        };
        ["number", "sparse", "category", "date", "text", "picture"].into_iter().filter_map(line).collect()
    }

    /// What it was trained on, its features, its classifier, and how it decides.
    pub fn facts(&self) -> Vec<Fact> {
        let facts = [
            ("Data", self.data_text()),
            ("Classes", list(self.predictor.classes.iter().map(quoted), 10)),
            ("Features", self.features_text()),
            ("Model", self.model_text()),
            ("Decides", self.policy_text()),
        ];
        let mut facts: Vec<Fact> = facts.into_iter().map(|(topic, text)| Fact::new(topic, text)).collect();
        facts.splice(4..4, self.training_text().map(|text| Fact::new("Training", text)));
        facts.splice(1..1, self.record.summary.split.as_ref().map(|split| Fact::new("Split", self.split_text(split))));
        if self.holds_rows() {
            let text = format!(
                "the features of training {}s themselves, so share the file only as you would the data ({NO_EXAMPLES} makes auto choose a model without any)",
                self.noun()
            );
            facts.push(Fact::new("Holds", text));
        }
        facts
    }

    /// Whether its file has the features of single training rows.
    pub fn holds_rows(&self) -> bool {
        self.predictor.ensemble.members.iter().any(|member| HOLDING_ROWS.contains(&member.family.as_str()))
    }

    fn split_text(&self, SplitSummary { kind, column, reason, was_found }: &SplitSummary) -> String {
        let how = match (kind, column.as_ref().map(quoted)) {
            (SplitKind::Temporal, Some(column)) => format!("by time, in the order of {column}"),
            (SplitKind::Temporal, None) => "by time, in the order of the file".into(),
            (SplitKind::Grouped, Some(column)) => format!("with each {column} on one side"),
            (SplitKind::Grouped, None) => "with each group on one side".into(),
            (SplitKind::Stratified, _) => "at random within each class".into(),
        };
        let otherwise = if *was_found { format!(" ({SPLIT} random turns this off)") } else { String::new() };
        format!("{how}, since {reason}{otherwise}")
    }

    fn data_text(&self) -> String {
        let rows = self.record.summary.rows;
        let uses = [
            (rows.train - rows.reserved.min(rows.train), "to learn from"),
            (rows.reserved, "reserved for the promises"),
            (rows.validation, "to calibrate on"),
            (rows.test, "kept aside to test"),
            (rows.skipped, "skipped"),
        ];
        let fitted = match rows.fitted {
            Some(fitted) if fitted > rows.train => format!("; then fitted again on {}", grouped(fitted)),
            Some(fitted) if fitted < uses[0].0 => format!("; the saved model was fitted on {}", grouped(fitted)),
            _ => String::new(),
        };
        let total = uses.iter().map(|(rows, _)| rows).sum();
        let uses = list(
            uses.iter().filter(|(rows, _)| *rows > 0).map(|(rows, purpose)| format!("{} {purpose}", grouped(*rows))),
            5,
        );
        format!(
            "{}: {} in {}; {uses}{fitted}",
            self.record.summary.data,
            count(total, self.noun()),
            count(self.predictor.classes.len(), if self.is_multi_label() { "label" } else { "class" })
        )
    }

    fn features_text(&self) -> String {
        let maps = list(self.predictor.extractor.map_names(), 9);
        let of_kind = |(noun, what): (&str, &str)| {
            let columns = self.columns_of(noun).len();
            (columns > 0).then(|| format!("{} of {what}", count(columns, "column")))
        };
        let [text, pictures] = [("text", Kind::Text), ("pictures", Kind::Picture)]
            .map(|(what, kind)| format!("{what} ({})", list(self.predictor.extractor.maps_for(kind), 9)));
        let kinds = [
            ("number", "numbers"),
            ("sparse", "sparse numbers"),
            ("category", "categories"),
            ("date", "dates"),
            ("text", &text),
            ("picture", &pictures),
        ];
        let source = if self.takes_pictures() { maps } else { list(kinds.into_iter().filter_map(of_kind), 6) };
        let width =
            self.predictor.ensemble.members.iter().map(|member| member.first().encoder.width()).max().unwrap_or(0);
        let how = if self.predictor.ensemble.members[0].first().encoder.is_projected() { "reduced to" } else { "as" };
        let separation = self.separation_text().map(|text| format!(". Class separation: {text}")).unwrap_or_default();
        let rounded = if self.predictor.extractor.dtype() == Some(Dtype::Int8) { " in int8" } else { "" };
        format!("{source}{rounded}, {how} {} per {}{separation}", count(width, "number"), self.noun())
    }

    pub(super) fn separation_text(&self) -> Option<String> {
        let maps = &self.record.summary.separation;
        (!maps.is_empty())
            .then(|| list(maps.iter().map(|map| format!("{} for {}", rounded(map.ratio), map.features)), 9))
    }

    fn model_text(&self) -> String {
        let members = match &self.predictor.ensemble.members[..] {
            [member] if member.settings.is_empty() => member.id.clone(),
            [member] => format!("{} ({})", member.id, settings_text(&member.settings)),
            members => format!("a blend of {}", list(members.iter().map(|member| member.id.clone()), 9)),
        };
        let mut methods: Vec<Calibration> = self.predictor.heads.iter().map(|head| head.calibrator.method()).collect();
        methods.dedup();
        let calibration = match methods[..] {
            [Calibration::None] if self.record.summary.calibration == Calibration::None => {
                "probabilities not calibrated".into()
            }
            [Calibration::None] => format!("probabilities checked on held-out {}s, and left as they are", self.noun()),
            [method] => format!(
                "probabilities calibrated on held-out {}s ({})",
                self.noun(),
                json!(method).as_str().unwrap_or_default()
            ),
            _ => format!("probabilities calibrated on held-out {}s", self.noun()),
        };
        let is_hedged = self.predictor.heads.iter().all(|head| head.calibrator.is_hedged());
        if is_hedged {
            return format!(
                "{members}; probabilities drawn towards the class shares, since held-out {}s show few signs of a pattern",
                self.noun()
            );
        }
        format!("{members}; {calibration}")
    }

    fn policy_text(&self) -> String {
        let policy = &self.predictor.heads[0].policy;
        let positive =
            policy.positive.filter(|_| !self.is_multi_label()).map(|class| quoted(&self.predictor.classes[class]));
        let mut parts = vec![match (positive, policy.threshold, policy.cost_threshold()) {
            _ if self.is_multi_label() => {
                "each label on its own, at a threshold that balances misses and false alarms".into()
            }
            (Some(positive), Some(threshold), _) => {
                format!("{positive} once its probability reaches {}", rounded(threshold))
            }
            _ if policy.costs.is_none() => {
                format!("the likeliest class, as if all mistakes cost the same ({COSTS} says otherwise)")
            }
            (Some(positive), _, Some(threshold)) => format!(
                "{positive} once its probability is above {}, which makes the expected cost least",
                percent(threshold)
            ),
            _ => "the class of least expected cost".into(),
        }];
        parts.extend(policy.priors.as_ref().map(|priors| {
            format!(
                "for class shares of {}",
                list(
                    self.predictor.classes.iter().zip(priors).map(|(class, &share)| format!(
                        "{} {}",
                        percent(share),
                        quoted(class)
                    )),
                    5
                )
            )
        }));
        parts.extend(
            policy.abstain_cost.map(|cost| format!("unsure where a decision is expected to cost more than {cost}")),
        );
        let least = policy.promise(Goal::MaxError).map(|promise| promise.cutoff).filter(|&cutoff| cutoff > 0.0);
        parts.extend(least.map(|least| {
            if least > 1.0 {
                "always unsure".into()
            } else {
                format!("unsure below a confidence of {}", percent(least))
            }
        }));
        let rate = Some(self.monitoring.novelty.threshold.rate).filter(|&rate| rate != DEFAULT_RATE);
        parts.extend(
            rate.map(|rate| format!("{} of ordinary {}s may be marked unfamiliar", percent(rate), self.noun())),
        );
        parts.join("; ")
    }

    /// What the model promises, and on what footing.
    pub fn promises(&self) -> &[Promise] {
        &self.predictor.heads[0].policy.promises
    }

    /// What the model file holds of the training data.
    pub fn training_data(&self) -> Vec<String> {
        let mut held =
            vec![format!("the names of the classes{}", if self.takes_pictures() { "" } else { " and columns" })];
        let of_kind = |kind: &str| self.columns_of(kind);
        if !of_kind("number").is_empty() {
            held.push("summaries of each column of numbers, such as its mean and median".into());
        }
        if !of_kind("date").is_empty() {
            held.push(format!("the first and last date in {}", names(of_kind("date"))));
        }
        if !of_kind("sparse").is_empty() {
            held.push("the indices that occur, and the largest value at each".into());
        }
        if !of_kind("category").is_empty() {
            held.push(format!(
                "every category seen in {}, and only its hash if under five rows or subjects have it",
                names(of_kind("category"))
            ));
        }
        if self.predictor.ensemble.pipelines().any(|pipeline| pipeline.encoder.encodes_targets()) {
            held.push("the share of each class among the rows of each category".into());
        }
        let terms =
            self.predictor.ensemble.members.iter().map(|member| member.first().encoder.terms()).max().unwrap_or(0);
        if terms > 0 {
            held.push(format!(
                "a vocabulary of {} (words, pairs of words and parts of words) from the texts, the rare ones as hashes",
                count(terms, "term")
            ));
        }
        let mut by_members: Vec<String> = self
            .predictor
            .ensemble
            .members
            .iter()
            .filter_map(|member| member.first().heads.classifiers.iter().find_map(Scorer::holds))
            .collect();
        by_members.dedup();
        held.extend(by_members);
        let has_network = self.is_network() || self.predictor.ensemble.pipelines().any(|it| it.heads.hidden.is_some());
        held.extend(has_network.then(|| "a network's weights, which can learn single examples by heart".into()));
        held.push(format!(
            "{} of the training {}s, and histograms of their features",
            count(self.monitoring.novelty.detector.centres(), "cluster centre"),
            self.noun()
        ));
        held.push(format!(
            "the labels and predicted probabilities of {}, without their contents",
            count(self.monitoring.held_out_distances.len(), self.noun())
        ));
        held.extend(self.record.fingerprints.as_ref().map(|all| {
            let examples = count(all.examples(), &format!("training {}", self.noun()));
            format!("the file name or line, the label and a coarse fingerprint of {examples} (--no-examples leaves them out)")
        }));
        held.extend(self.record.contents.as_ref().map(|_| {
            format!("a hash of each training {}, which tells whether a given one was among them", self.noun())
        }));
        held.extend(self.record.summary.insight.as_ref().map(|insight| {
            format!("the class and the place on the report's map of {}", count(insight.map.points.len(), self.noun()))
        }));
        held.extend(
            self.options().map(|_| "the options of training, which may name columns that were left out".into()),
        );
        held.push("the notices from training and the places of doubtful labels, which may name files".into());
        held
    }

    /// The one head's value, or each label's by name.
    fn by_label(&self, mut values: Vec<Value>) -> Value {
        if self.is_multi_label() { self.predictor.classes.iter().zip(values).collect() } else { values.swap_remove(0) }
    }

    fn details_by_head(&self, member: &Member) -> Vec<Value> {
        // The weights of a network's last layer say nothing to a reader.
        if let Some(network) = member
            .first()
            .heads
            .hidden
            .clone()
            .or_else(|| self.predictor.extractor.picture_maps()?.sole_network().filter(|_| self.is_network()))
        {
            let text = [format!("{} before its last layer", count(network.size(), "weight"))];
            return vec![json!({"weights": network.size(), "text": text}); member.first().heads.classifiers.len()];
        }
        let mut names = Names {
            features: member.first().encoder.names(&self.predictor.extractor.column_names()),
            levels: member.first().encoder.levels(),
            classes: Vec::new(),
        };
        let of_head = |(head, classifier): (usize, &Classifier)| {
            names.classes = self.predictor.head_classes(head);
            classifier.details(&names)
        };
        member.first().heads.classifiers.iter().enumerate().map(of_head).collect()
    }

    fn is_network(&self) -> bool {
        self.record.summary.network.as_ref().is_some_and(|run| run.history.kept.is_some())
    }

    fn details(&self, member: &Member) -> Value {
        self.by_label(self.details_by_head(member))
    }

    /// Each member's name, and lines about its weights, rules or support vectors.
    pub fn details_text(&self) -> Vec<(&str, Vec<String>)> {
        let lines = |details: Value| serde_json::from_value::<Vec<String>>(details["text"].clone()).unwrap_or_default();
        self.predictor
            .ensemble
            .members
            .iter()
            .map(|member| (member.id.as_str(), self.details_by_head(member).into_iter().flat_map(lines).collect()))
            .collect()
    }

    /// What the model is, as JSON. With `details`, also each member's coefficients and the like.
    pub fn describe(&self, details: bool) -> Value {
        let each_head =
            |describe: &dyn Fn(&Head) -> Value| self.by_label(self.predictor.heads.iter().map(describe).collect());
        let describe_member = |member: &Member| {
            let mut described = json!({
                "name": member.id,
                "settings": member.settings,
                "features": member.first().encoder.width(),
                "solver": Convergence::of_all(member.first().heads.classifiers.iter().filter_map(Scorer::convergence)),
            });
            if details {
                described["details"] = self.details(member);
            }
            described
        };
        json!({
            "format": self.format,
            "version": self.record.summary.version,
            "data": self.record.summary.data,
            "seed": self.record.summary.seed,
            "options": self.options(),
            "split": self.record.summary.split,
            "targets": self.predictor.layout.targets,
            "multi_label": self.is_multi_label(),
            "multiclass": self.record.summary.multiclass,
            "separation": self.record.summary.separation,
            "columns": Vec::from_iter(self.predictor.extractor.fields()),
            "features": self.predictor.extractor.map_names(),
            "dtype": self.predictor.extractor.dtype(),
            "members": self.predictor.ensemble.members.iter().map(describe_member).collect::<Value>(),
            "leaderboard": self.record.summary.leaderboard,
            "augment": self.record.summary.augmentations,
            "network": self.record.summary.network,
            "calibration": each_head(&|head| json!(head.calibrator.method())),
            "unfamiliar_rate": self.monitoring.novelty.threshold.rate,
            "suspects": self.record.summary.suspects,
            "importances": self.record.summary.importances,
            "insight": self.record.summary.insight.as_ref().map(|it| json!({"reliance": it.reliance, "telling_words": it.telling_words, "curves": it.curves})),
            "policy": each_head(&|head| json!(head.policy)),
            "training_data": self.training_data(),
            "holds_rows": self.holds_rows(),
        })
    }

    /// The leaderboard as rows of text, under a row of headings; empty if only one model was tried.
    pub fn leaderboard_table(&self) -> Vec<[String; 5]> {
        let standings = &self.record.summary.leaderboard;
        let row = |standing: &crate::select::Standing| {
            let part = match standing.share {
                _ if standing.dropped_early => "dropped early".into(),
                0.0 => "not needed".into(),
                1.0 => "chosen".into(),
                share => format!("{:.0}% of blend", 100.0 * share),
            };
            [
                standing.model.clone(),
                rounded(standing.log_loss),
                percent(standing.accuracy),
                part,
                settings_text(&standing.settings),
            ]
        };
        let headings = ["Tried", "Log loss", "Accuracy", "Result", "Settings"].map(String::from);
        if standings.len() < 2 { Vec::new() } else { [headings].into_iter().chain(standings.iter().map(row)).collect() }
    }
}
