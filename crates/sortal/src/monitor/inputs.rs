//! Whether the inputs moved more than new class shares explain. Each aspect's histogram is held
//! against the training classes' histograms, mixed in the batch's own shares.

use super::Worth;
use super::profile::Aspect;
use crate::split::Targets;
use crate::stats::argmax;
use crate::stats::tails::{binomial_at_most, chi_square_above};
use crate::words::{percent, quoted};

/// Bins are merged until they expect this many rows, so that chi-square's tail can be trusted.
const LEAST_EXPECTED: f64 = 8.0;

/// How one aspect differs.
pub struct Difference {
    pub p_value: f64,
    /// The share of rows that would have to move to undo it.
    pub effect: f64,
}

/// How many independent rows a mixture of classes of these sizes is worth.
pub fn mixture_size(shares: &[f64], sizes: impl Iterator<Item = usize>) -> f64 {
    shares.iter().zip(sizes).map(|(share, size)| share * share / size.max(1) as f64).sum::<f64>().recip()
}

/// What a batch of `rows` is worth when the reference has noise of its own.
pub fn effective_rows(rows: f64, reference: f64) -> f64 {
    rows * reference / (rows + reference)
}

/// The two-sample chi-square test, given each bin's share in the batch and in the reference.
pub fn histogram(aspect: &Aspect, [seen, expected]: &[Vec<f64>; 2], rows: f64, reference: f64) -> Difference {
    let pooled = |[seen, expected]: [f64; 2]| (rows * seen + reference * expected) / (rows + reference);
    let mut bins: Vec<[f64; 2]> = seen.iter().zip(expected).map(|(&seen, &expected)| [seen, expected]).collect();
    if let Aspect::Category { .. } = aspect {
        bins.sort_by(|&a, &b| pooled(a).total_cmp(&pooled(b)));
    }
    let is_thin = |bin: [f64; 2]| pooled(bin) * rows.min(reference) < LEAST_EXPECTED;
    let mut merged: Vec<[f64; 2]> = Vec::new();
    for bin in bins {
        let thin = merged.pop_if(|last| is_thin(*last)).unwrap_or_default();
        merged.push([thin[0] + bin[0], thin[1] + bin[1]]);
    }
    if let Some((thin, last)) = merged.pop_if(|last| is_thin(*last)).zip(merged.last_mut()) {
        *last = [thin[0] + last[0], thin[1] + last[1]];
    }
    let statistic = effective_rows(rows, reference)
        * merged.iter().map(|&bin| (bin[0] - bin[1]).powi(2) / pooled(bin)).sum::<f64>();
    let effect = merged.iter().map(|bin| (bin[0] - bin[1]).abs()).sum::<f64>() / 2.0;
    Difference { p_value: chi_square_above(statistic, merged.len().saturating_sub(1)), effect }
}

/// Each bin of a column that has rows on either side: its name, its share and its expected share.
pub fn bins(aspect: &Aspect, [seen, expected]: &[Vec<f64>; 2]) -> Vec<(String, f64, f64)> {
    let names: Vec<String> = match aspect {
        Aspect::Direction { .. } => Vec::new(),
        Aspect::Category { names, .. } => names
            .iter()
            .map(|name| if name.is_empty() { "missing" } else { name })
            .chain(["rare or new"])
            .map(String::from)
            .collect(),
        Aspect::Number { edges, .. } => {
            let short = |edge: &f64| format!("{edge:.5e}").parse().unwrap_or(*edge);
            let last = edges.last().map_or("given".into(), |edge| format!("> {}", short(edge)));
            edges.iter().map(|edge| format!("≤ {}", short(edge))).chain([last, "missing".into()]).collect()
        }
    };
    names
        .into_iter()
        .zip(seen)
        .zip(expected)
        .map(|((name, &seen), &expected)| (name, seen, expected))
        .filter(|bin| bin.1 + bin.2 > 0.0)
        .collect()
}

/// The largest difference in words, such as "above 48: 100.0% of rows, where 22.1% were expected".
pub fn describe(aspect: &Aspect, [seen, expected]: &[Vec<f64>; 2]) -> String {
    let last = seen.len() - 1;
    let parts: Vec<(String, std::ops::Range<usize>)> = match aspect {
        Aspect::Category { names, .. } => {
            let named = names.iter().map(|name| if name.is_empty() { "missing".into() } else { quoted(name) });
            named.chain(["rare or new categories".into()]).enumerate().map(|(bin, name)| (name, bin..bin + 1)).collect()
        }
        Aspect::Number { edges, .. } | Aspect::Direction { edges, .. } => {
            let sides = |(bin, edge): (usize, &f64)| {
                [(format!("up to {edge}"), 0..bin + 1), (format!("above {edge}"), bin + 1..last)]
            };
            edges.iter().enumerate().flat_map(sides).chain([("missing".into(), last..last + 1)]).collect()
        }
    };
    let share = |shares: &[f64], part: usize| shares[parts[part].1.clone()].iter().sum::<f64>();
    let part = argmax(&(0..parts.len()).map(|part| share(seen, part) - share(expected, part)).collect::<Vec<_>>());
    format!(
        "{} in {} of rows, where {} was expected",
        parts[part].0,
        percent(share(seen, part)),
        percent(share(expected, part))
    )
}

/// Whether more of the batch is far from the training rows than of the held-out rows. Returns the
/// difference, and the two shares.
pub fn distances(
    batch: &[f64],
    held_out: &[f64],
    targets: &Targets,
    shares: &[f64],
    worth: Worth,
) -> (Difference, [f64; 2]) {
    let mut sorted = held_out.to_vec();
    sorted.sort_by(f64::total_cmp);
    let far = sorted[9 * sorted.len() / 10] * 1.001;
    let mut by_class = vec![(0.0, 0); shares.len()];
    for (&label, &novelty) in targets.labels.iter().zip(held_out) {
        let class = &mut by_class[(label as usize).min(shares.len() - 1)];
        *class = (class.0 + f64::from(novelty > far), class.1 + 1);
    }
    let expected: f64 =
        by_class.iter().zip(shares).map(|(&(far, rows), share)| share * (far + 0.1) / (rows + 1) as f64).sum();
    let seen = batch.iter().filter(|&&novelty| novelty > far).count() as f64 / batch.len() as f64;
    let rows = effective_rows(
        worth.batch * batch.len() as f64,
        worth.reference * mixture_size(shares, by_class.iter().map(|&(_, rows)| rows)),
    );
    (
        Difference {
            p_value: binomial_at_most((1.0 - seen) * rows, rows, 1.0 - expected),
            effect: (seen - expected).max(0.0),
        },
        [seen, expected],
    )
}
