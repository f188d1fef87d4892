//! Which models are worth trying on data of a given shape.

use sortal_core::Result;
use sortal_core::flags::{EFFORT, MODEL};

use super::presets::{MANY_LEVELS, Preset};
use super::{Effort, Request};
use crate::data::frame::Column;
use crate::data::view::ColumnView;
use crate::features::{Blocks, Plan, Reduce, Style};
use crate::models::Multiclass;
use crate::models::family::{Family, HOLDING_ROWS};
use crate::models::learner::{Params, Validating};
use crate::notice::{Notice, NoticeKind};
use crate::split::{Rows, Training};
use crate::words::list;

/// With more outputs, target encoding makes too many features of a column.
const MAX_ENCODED_OUTPUTS: f64 = 12.0;

/// What adversarial training moves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Perturbed {
    Numbers,
    Pixels,
}

/// How rows are made ready for a candidate. Candidates that agree in this share the work.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub plan: Plan,
    pub stopping_rows: usize,
    pub perturbed: Option<Perturbed>,
}

/// A family of models with some of its settings, on one kind of features.
#[derive(Clone)]
pub struct Candidate {
    /// Its name on the leaderboard, which no other candidate of the run has.
    pub id: &'static str,
    pub family: &'static Family,
    pub multiclass: Multiclass,
    pub encoding: Encoding,
    /// Settings that are not tuned.
    pub fixed: Params,
    /// If it is not fitted again on all rows: the number of folds, whose models it keeps.
    pub fold_models: Option<usize>,
}

impl Candidate {
    pub fn new(
        id: &'static str,
        family: &'static Family,
        fixed: Params,
        training: &Rows<Training>,
        request: &Request,
    ) -> Result<Self> {
        /// The most weights that one vocabulary may ask of a linear model.
        const MAX_TERM_WEIGHTS: usize = 10_000_000;
        let outputs = training.classes().max(training.heads().len());
        let (style, max_terms) = match request.reduce {
            Some(Reduce::Pca { .. }) => (Style::Scaled, 50_000),
            Some(_) => (Style::Scaled, 1000),
            None => (family.style, family.max_terms.min(MAX_TERM_WEIGHTS / outputs)),
        };
        // The limits are for one column of text, with its two vocabularies; more columns share them.
        let vocabularies = training.view().columns().filter(|it| matches!(it.column, Column::Terms(_))).count();
        let max_terms = (max_terms / vocabularies.div_ceil(2).max(1)).max(50);
        let plan =
            Plan { reduce: request.reduce, encodes_targets: request.encodes_targets, ..Plan::new(style, max_terms) };
        let Validating { stopping_rows, fold_models } = family.validating(&fixed)?;
        let encoding = Encoding { plan, stopping_rows, perturbed: request.perturbed };
        Ok(Self { id, family, multiclass: request.multiclass, encoding, fixed, fold_models })
    }
}

/// The size of a problem, in floats so that products of sizes cannot overflow.
#[derive(Default)]
struct Shape {
    rows: f64,
    classes: f64,
    heads: f64,
    numbers: f64,
    categories: f64,
    levels: f64,
    /// The levels of the category that has the most.
    most_levels: f64,
    has_text: bool,
    /// The number of features that describe a picture, or a text that has no terms.
    vectors: f64,
    /// The number that an encoder gives of a text that also has terms.
    encoded: f64,
    has_middle_layers: bool,
}

impl Shape {
    fn of(training: &Rows<Training>, reduce: Option<Reduce>) -> Self {
        let mut shape = Self {
            rows: training.with_variants().count() as f64,
            classes: training.classes() as f64,
            heads: training.heads().len() as f64,
            ..Self::default()
        };
        if let Some(Reduce::Pca { components, .. } | Reduce::Lda { components }) = reduce {
            return Self { numbers: components as f64, ..shape };
        }
        for ColumnView { column, rows } in training.view().columns() {
            match column {
                Column::Numbers(_) => shape.numbers += 1.0,
                Column::Categories(categories) => {
                    shape.categories += 1.0;
                    let levels =
                        categories.counts(rows.iter().copied()).iter().filter(|&&rows| rows > 0).count() as f64;
                    shape.levels += levels;
                    shape.most_levels = shape.most_levels.max(levels);
                }
                Column::Dates(_) => shape.numbers += 4.0,
                Column::Terms(_) | Column::Sparse(_) => shape.has_text = true,
                Column::Vectors(vectors) => {
                    *if column.embeds_texts() { &mut shape.encoded } else { &mut shape.vectors } +=
                        vectors.width() as f64;
                    shape.has_middle_layers |= vectors.middle > 0;
                }
                Column::Descriptors(_) => shape.vectors += 256.0,
            }
        }
        if !shape.has_text {
            shape.vectors += std::mem::take(&mut shape.encoded);
        }
        shape
    }

    /// Whether target encoding is possible, and some category has at least so many levels.
    fn encodes_targets(&self, levels: usize) -> bool {
        self.most_levels >= levels as f64 && self.heads * self.classes <= MAX_ENCODED_OUTPUTS
    }

    /// The candidates that suit it, simplest first, each with whether it is possible: the bounds keep one fit
    /// within a gigabyte.
    fn candidates(&self, effort: Effort) -> Vec<(&'static str, bool)> {
        let Self {
            rows,
            classes,
            heads,
            numbers,
            categories,
            levels,
            has_text,
            vectors,
            encoded,
            has_middle_layers,
            ..
        } = *self;
        let is_thorough = effort != Effort::Quick;
        let columns = numbers + categories;
        let width = numbers + levels + vectors + encoded;
        let tree_columns = columns + vectors + if has_text { 600.0 } else { 0.0 };
        let trees_per_round = heads * if classes > 2.0 { classes } else { 1.0 };
        let can_boost = (rows + 2000.0) * tree_columns * trees_per_round <= 1e9;
        let can_embed = !has_text && vectors == 0.0 && (1.0..=200.0).contains(&numbers);
        // On many rows with categories, a forest takes much of the time and adds little to boosting.
        let wants_forest = effort == Effort::Best || categories == 0.0 || rows <= 2500.0;
        let can_pair =
            rows <= 100_000.0 && classes <= 100.0 && heads * rows * rows * (width + 100.0) / classes.sqrt() <= 3e12;
        let suits = [
            ("logistic", true, true),
            ("encoder-logistic", encoded > 0.0, true),
            ("layers-logistic", has_middle_layers, true),
            ("linear-svm", has_text, true),
            ("encoded-logistic", self.encodes_targets(MANY_LEVELS), true),
            ("additive-logistic", can_embed, true),
            ("boosting", columns > 0.0, can_boost),
            ("random-boosting", columns > 0.0 && is_thorough, can_boost),
            ("svm", !has_text, can_pair),
            ("encoder-svm", encoded > 0.0 && effort == Effort::Best, can_pair),
            (
                "forest",
                columns > 0.0 && is_thorough && wants_forest,
                heads * rows * tree_columns.sqrt() * (1.0 + classes / 30.0) <= 1e6,
            ),
            (
                "knn",
                !has_text && categories + vectors == 0.0 && (1.0..=100.0).contains(&numbers),
                rows * heads <= 200_000.0,
            ),
            ("embedded-mlp", can_embed && is_thorough, true),
        ];
        suits.into_iter().filter(|&(_, suits, _)| suits).map(|(id, _, is_possible)| (id, is_possible)).collect()
    }
}

/// Whether any of the columns is of numbers, dates or categories.
pub fn is_table(training: &Rows<Training>) -> bool {
    training
        .view()
        .columns()
        .any(|it| matches!(it.column, Column::Numbers(_) | Column::Categories(_) | Column::Dates(_)))
}

pub fn skipped_notice(skipped: &[&str]) -> Option<Notice> {
    let names = list(skipped.iter().map(|id| id.to_string()), 9);
    let message = format!(
        "Did not try {names}, which would take too much time or memory on data of this size. To try more, raise {EFFORT}, or name a model with {MODEL}."
    );
    (!skipped.is_empty()).then(|| Notice::new(NoticeKind::SkippedModels, message))
}

pub fn unfinished_notice(unfinished: &[&str]) -> Option<Notice> {
    let names = list(unfinished.iter().map(|id| id.to_string()), 9);
    let message =
        format!("Stopped tuning {names} while it was still gaining. A higher {EFFORT} may give a better model.");
    (!unfinished.is_empty()).then(|| Notice::new(NoticeKind::SkippedModels, message))
}

/// Those to try, simplest first, and the ids of those that are too large to try.
pub fn choose(training: &Rows<Training>, request: &Request) -> Result<(Vec<Candidate>, Vec<&'static str>)> {
    let shape = Shape::of(training, request.reduce);
    let candidate = |preset: &Preset, fixed: Params| {
        let mut candidate = Candidate::new(preset.id, Family::named(preset.family)?, fixed, training, request)?;
        let plan = &mut candidate.encoding.plan;
        plan.encodes_targets |= preset.encodes_targets_from.is_some_and(|levels| shape.encodes_targets(levels));
        // Terms and vectors each get models of their own, which are far quicker to fit, and a blend joins those.
        let is_one_of_many = request.family.is_none() && request.reduce.is_none();
        plan.blocks = preset.blocks.unwrap_or(if is_one_of_many { Blocks::Terms } else { Blocks::All });
        plan.embeds_numbers = preset.embeds_numbers && request.reduce.is_none();
        Ok(candidate)
    };
    if !request.recipe.is_empty() {
        let pinned = request.recipe.iter().map(|(preset, fixed)| candidate(preset, fixed.clone()));
        return Ok((pinned.collect::<Result<_>>()?, Vec::new()));
    }
    if let Some(family) = request.family {
        let named = candidate(&request.preset.unwrap_or(Preset::plain(family.name)), request.fixed.clone())?;
        return Ok((vec![named], Vec::new()));
    }
    let mut suited = shape.candidates(request.effort);
    let preset = |id: &'static str| Preset::named(id).unwrap_or(Preset::plain(id));
    suited.retain(|&(id, _)| !(request.holds_no_rows && HOLDING_ROWS.contains(&preset(id).family)));
    suited.retain(|&(id, _)| !(request.encodes_targets && id == "encoded-logistic"));
    let ids = |wanted: bool| suited.iter().filter(move |&&(_, is_possible)| is_possible == wanted).map(|&(id, _)| id);
    let presets = ids(true).map(preset);
    Ok((presets.map(|preset| candidate(&preset, preset.settings())).collect::<Result<_>>()?, ids(false).collect()))
}
