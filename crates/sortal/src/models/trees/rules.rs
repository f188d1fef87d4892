//! A tree as indented rules.

use super::model::{Test, TreeModel, View};
use crate::models::learner::Names;
use crate::words::{list, percent, quoted};

const MAX_LINES: usize = 20_000;

pub fn lines(model: &TreeModel, names: &Names) -> Vec<String> {
    let mut lines = Vec::new();
    let mut pending = vec![(0, 0usize, "always".to_owned())];
    while let Some((node, depth, condition)) = pending.pop().filter(|_| lines.len() < MAX_LINES) {
        let indent = "  ".repeat(depth.saturating_sub(1).min(60));
        match model.view(node) {
            View::Leaf { classes, values } => {
                lines.push(format!("{indent}{condition}: {}", verdict(classes, values, names)));
            }
            View::Split { feature, test, missing_go_left, saw_missing, left } => {
                lines.extend((depth > 0).then(|| format!("{indent}{condition}:")));
                for is_left in [false, true] {
                    pending.push((
                        left + usize::from(!is_left),
                        depth + 1,
                        describe(feature, &test, is_left, saw_missing && is_left == missing_go_left, names),
                    ));
                }
            }
        }
    }
    lines.extend((!pending.is_empty()).then(|| "…".into()));
    lines
}

impl TreeModel {
    /// The conditions that a row meets in the first tree, and what its leaf says.
    pub(crate) fn path(&self, row: &[f32], names: &Names) -> Vec<String> {
        let mut steps = Vec::new();
        let mut node = 0;
        loop {
            match self.view(node) {
                View::Leaf { classes, values } => {
                    steps.push(format!("then {}", verdict(classes, values, names)));
                    steps.dedup();
                    return steps;
                }
                View::Split { feature, test, missing_go_left, left, .. } => {
                    let is_missing = row[feature].is_nan();
                    let is_left = if is_missing { missing_go_left } else { test.passes(row[feature]) };
                    steps.push(if is_missing {
                        format!("if {} is missing or new", names.features[feature])
                    } else {
                        describe(feature, &test, is_left, false, names)
                    });
                    node = left + usize::from(!is_left);
                }
            }
        }
    }
}

/// A leaf's commonest class, with its share.
fn verdict(classes: &[u32], shares: &[f32], names: &Names) -> String {
    let best = classes.iter().zip(shares).rev().max_by(|a, b| a.1.total_cmp(b.1));
    best.map(|(&class, &share)| format!("{} ({})", quoted(&names.classes[class as usize]), percent(share.into())))
        .unwrap_or_default()
}

fn describe(feature: usize, test: &Test, is_left: bool, takes_missing: bool, names: &Names) -> String {
    let name = &names.features[feature];
    match *test {
        Test::AtMost(f32::MAX) => format!("if {name} is {}", if is_left { "given" } else { "missing" }),
        Test::AtMost(threshold) => format!(
            "if {name} {} {threshold}{}",
            if is_left { "<=" } else { ">" },
            if takes_missing { " or missing" } else { "" }
        ),
        Test::Among(_) => {
            let levels = names.levels.get(&feature).into_iter().flatten().enumerate();
            let chosen =
                levels.filter(|&(level, _)| test.passes(level as f32) == is_left).map(|(_, level)| quoted(level));
            format!("if {name} is among {}", list(chosen, usize::MAX))
        }
    }
}
