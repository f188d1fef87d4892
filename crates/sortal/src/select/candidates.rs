//! Which models are worth trying on data of a given shape.

use sortal_core::Result;
use sortal_core::flags::MODEL;
use sortal_core::matrix::Design;

use super::Request;
use crate::data::frame::Column;
use crate::data::view::ColumnView;
use crate::features::{Plan, Reduce, Style};
use crate::models::Multiclass;
use crate::models::family::{Family, HOLDING_ROWS};
use crate::models::learner::{Params, Validating};
use crate::notice::{Notice, NoticeKind};
use crate::split::{Rows, Training};
use crate::words::list;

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
        let plan = Plan { style, max_terms, reduce: request.reduce, encodes_targets: request.encodes_targets };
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
    has_text: bool,
    /// The number of features that describe a picture.
    vectors: f64,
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
                    shape.levels +=
                        categories.counts(rows.iter().copied()).iter().filter(|&&rows| rows > 0).count() as f64;
                }
                Column::Dates(_) => shape.numbers += 4.0,
                Column::Terms(_) | Column::Sparse(_) => shape.has_text = true,
                Column::Vectors(vectors) => shape.vectors += vectors.cols() as f64,
                Column::Descriptors(_) => shape.vectors += 256.0,
            }
        }
        shape
    }

    /// The families that suit it, simplest first, each with whether it is affordable. The bounds
    /// keep one fit to about a minute on two cores, and within a gigabyte.
    fn families(&self) -> Vec<(&'static str, bool)> {
        let Self { rows, classes, heads, numbers, categories, levels, has_text, vectors } = *self;
        let columns = numbers + categories;
        let width = numbers + levels + vectors;
        let tree_columns = columns + vectors + if has_text { 600.0 } else { 0.0 };
        let trees_per_round = heads * if classes > 2.0 { classes } else { 1.0 };
        let suits = [
            ("logistic", true, true),
            ("linear-svm", has_text, true),
            ("boosting", columns > 0.0, (rows + 2000.0) * tree_columns * trees_per_round <= 3e8),
            (
                "svm",
                !has_text,
                rows <= 100_000.0 && classes <= 100.0 && heads * rows * rows * (width + 100.0) / classes.sqrt() <= 3e12,
            ),
            ("forest", columns > 0.0, heads * rows * tree_columns.sqrt() * (1.0 + classes / 30.0) <= 1e6),
            (
                "knn",
                !has_text && categories + vectors == 0.0 && (1.0..=100.0).contains(&numbers),
                rows * heads <= 200_000.0,
            ),
        ];
        suits.into_iter().filter(|&(_, suits, _)| suits).map(|(name, _, is_affordable)| (name, is_affordable)).collect()
    }
}

/// The simplest comes first.
pub fn choose(training: &Rows<Training>, request: &Request, notices: &mut Vec<Notice>) -> Result<Vec<Candidate>> {
    let candidate =
        |family: &'static Family| Candidate::new(family.name, family, request.fixed.clone(), training, request);
    if !request.recipe.is_empty() {
        let pinned = request
            .recipe
            .iter()
            .map(|(family, fixed)| Candidate::new(family.name, family, fixed.clone(), training, request));
        return pinned.collect();
    }
    if let Some(family) = request.family {
        return Ok(vec![candidate(family)?]);
    }
    let mut families = Shape::of(training, request.reduce).families();
    families.retain(|(name, _)| !(request.holds_no_rows && HOLDING_ROWS.contains(name)));
    let (tried, skipped): (Vec<_>, Vec<_>) = families.into_iter().partition(|&(_, is_affordable)| is_affordable);
    if !skipped.is_empty() {
        let names = list(skipped.iter().map(|(name, _)| name.to_string()), 9);
        let message = format!(
            "Did not try {names}, which would take too much time or memory on data of this size. To try one anyway, name it with {MODEL}."
        );
        notices.push(Notice::new(NoticeKind::SkippedModels, message));
    }
    tried.iter().map(|(name, _)| candidate(Family::named(name)?)).collect()
}
