//! Which models are worth trying on data of a given shape.

use sortal_core::Result;
use sortal_core::matrix::Design;

use super::Request;
use crate::data::frame::Column;
use crate::data::split::{Rows, Training};
use crate::features::{Plan, Reduce, Style};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::Params;
use crate::notice::Notice;
use crate::words::list;

/// A family of models on one kind of features.
#[derive(Clone)]
pub struct Candidate {
    pub name: &'static str,
    pub family: &'static Family,
    pub multiclass: Multiclass,
    pub plan: Plan,
    /// Settings that are not tuned.
    pub fixed: Params,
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
        for column in &training.frame().columns {
            match column {
                Column::Numbers(_) => shape.numbers += 1.0,
                Column::Categories(categories) => {
                    shape.categories += 1.0;
                    shape.levels +=
                        categories.counts(training.rows().iter().copied()).iter().filter(|&&rows| rows > 0).count()
                            as f64;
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
        let (columns, width) = (numbers + categories, numbers + levels + vectors);
        let (tree_columns, trees_per_round) =
            (columns + vectors + if has_text { 600.0 } else { 0.0 }, heads * if classes > 2.0 { classes } else { 1.0 });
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
    /// The most weights that one vocabulary may ask of a linear model.
    const MAX_TERM_WEIGHTS: usize = 10_000_000;
    let outputs = training.classes().max(training.heads().len());
    // The limits are for one column of text, with its two vocabularies; more columns share them.
    let texts =
        training.frame().columns.iter().filter(|column| matches!(column, Column::Terms(_))).count().div_ceil(2).max(1);
    let candidate = |family: &'static Family| {
        let (style, max_terms) = match request.reduce {
            Some(Reduce::Pca { .. }) => (Style::Scaled, 50_000),
            Some(_) => (Style::Scaled, 1000),
            None => (family.style, family.max_terms.min(MAX_TERM_WEIGHTS / outputs)),
        };
        let plan = Plan { style, max_terms: (max_terms / texts).max(50), reduce: request.reduce };
        Candidate { name: family.name, family, multiclass: request.multiclass, plan, fixed: request.fixed.clone() }
    };
    if let Some(family) = request.family {
        return Ok(vec![candidate(family)]);
    }
    let (tried, skipped): (Vec<_>, Vec<_>) =
        Shape::of(training, request.reduce).families().into_iter().partition(|&(_, is_affordable)| is_affordable);
    if !skipped.is_empty() {
        let names = list(skipped.iter().map(|(name, _)| name.to_string()), 9);
        let message = format!(
            "Did not try {names}, which would take too much time or memory on data of this size. To try one anyway, name it with --model."
        );
        notices.push(Notice::new("skipped-models", message));
    }
    tried.iter().map(|(name, _)| Family::named(name).map(candidate)).collect()
}
