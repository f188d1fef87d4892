//! A tree as indented rules.

use super::model::{Test, TreeModel, View};
use crate::models::learner::Names;
use crate::words::{list, percent, quoted};

const MAX_LINES: usize = 20_000;

pub fn lines(model: &TreeModel, names: &Names) -> Vec<String> {
    let (mut lines, mut pending) = (Vec::new(), vec![(0, 0usize, "always".to_owned())]);
    while let Some((node, depth, condition)) = pending.pop().filter(|_| lines.len() < MAX_LINES) {
        let indent = "  ".repeat(depth.saturating_sub(1).min(60));
        match model.view(node) {
            View::Leaf { classes, values } => {
                let best = classes.iter().zip(values).rev().max_by(|a, b| a.1.total_cmp(b.1));
                let decision = best.map(|(&class, &share)| {
                    format!("{} ({})", quoted(&names.classes[class as usize]), percent(share.into()))
                });
                lines.push(format!("{indent}{condition}: {}", decision.unwrap_or_default()));
            }
            View::Split { feature, test, gaps_go_left, saw_gaps, left } => {
                lines.extend((depth > 0).then(|| format!("{indent}{condition}:")));
                for is_left in [false, true] {
                    pending.push((
                        left + usize::from(!is_left),
                        depth + 1,
                        describe(feature, &test, is_left, saw_gaps && is_left == gaps_go_left, names),
                    ));
                }
            }
        }
    }
    lines.extend((!pending.is_empty()).then(|| "…".into()));
    lines
}

fn describe(feature: usize, test: &Test, is_left: bool, takes_gaps: bool, names: &Names) -> String {
    let name = &names.features[feature];
    match *test {
        Test::AtMost(f32::MAX) => format!("if {name} is {}", if is_left { "given" } else { "missing" }),
        Test::AtMost(threshold) => format!(
            "if {name} {} {threshold}{}",
            if is_left { "<=" } else { ">" },
            if takes_gaps { " or missing" } else { "" }
        ),
        Test::Among(_) => {
            let levels = names.levels.get(&feature).into_iter().flatten().enumerate();
            let chosen =
                levels.filter(|&(level, _)| test.passes(level as f32) == is_left).map(|(_, level)| quoted(level));
            format!("if {name} is among {}", list(chosen, usize::MAX))
        }
    }
}
