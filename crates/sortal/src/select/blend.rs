//! Decides between one model and a blend, from their scores of the same held-out rows.

use sortal_core::kernels::add_scaled;
use sortal_core::matrix::Dense;

use super::search::rescaled;
use crate::calibrate::pooling::{Biases, Pooling, spread};
use crate::metrics::{lead, row_losses, summed_losses, weighted_mean};
use crate::split::HeldOut;
use crate::stats::argmax;

/// A member with a smaller share of a blend is not worth its cost.
const LEAST_SHARE: f64 = 0.06;

/// Each candidate's held-out scores, by head.
pub type Entrants<'a> = [&'a [HeldOut]];

pub struct Choice {
    /// The entrants to use, each with its share.
    pub members: Vec<(usize, f64)>,
    /// One for each head, if there are several members.
    pub pools: Vec<Pooling>,
    /// For a blend, cross-fitted.
    pub held_out: Vec<HeldOut>,
}

fn of_head<'a>(entrants: &Entrants<'a>, head: usize) -> Vec<&'a HeldOut> {
    entrants.iter().map(|heads| &heads[head]).collect()
}

fn plain_pool(members: &[&HeldOut]) -> Pooling {
    Pooling::fit(members, Biases::Shrunk)
}

fn shrunk_pool(members: &[&HeldOut]) -> Pooling {
    shrunk(plain_pool(members), members)
}

/// The `pool` that fits these rows best, drawn towards an even mean of the members that are about as good as the
/// best. The fewer the rows, the less their own choice of weights is worth.
fn shrunk(mut pool: Pooling, members: &[&HeldOut]) -> Pooling {
    /// On so many rows, the fitted weights and the even ones count the same.
    const PRIOR_ROWS: f64 = 1000.0;
    /// A member that trails the best by so many has 1/e of its even weight.
    const STANDARD_ERRORS: f64 = 2.0;
    if members.len() == 1 {
        return pool;
    }
    let targets = &members[0].targets;
    let alone = Vec::from_iter(members.iter().map(|member| plain_pool(&[member])));
    let losses = Vec::from_iter(
        members.iter().zip(&alone).map(|(member, own)| row_losses(&member.with_values(own.apply(&[&member.values])))),
    );
    let best = argmax(&Vec::from_iter(losses.iter().map(|losses| -weighted_mean(losses, &targets.weights))));
    let weights =
        Vec::from_iter(losses.iter().map(|own| (-lead(&losses[best], own, targets).max(0.0) / STANDARD_ERRORS).exp()));
    let pull = PRIOR_ROWS / (PRIOR_ROWS + members[0].rows() as f64);
    pool.factors.iter_mut().chain(&mut pool.biases).for_each(|value| *value *= 1.0 - pull);
    for ((factor, own), weight) in pool.factors.iter_mut().zip(&alone).zip(&weights) {
        let share = pull * weight / weights.iter().sum::<f64>();
        *factor += share * own.factors[0];
        add_scaled(&mut pool.biases, share, &own.biases);
    }
    pool
}

fn pools(entrants: &Entrants, fit: fn(&[&HeldOut]) -> Pooling) -> Vec<Pooling> {
    (0..entrants[0].len()).map(|head| fit(&of_head(entrants, head))).collect()
}

/// Each entrant's share in the heads' pools.
fn shares(entrants: &Entrants, pools: &[Pooling]) -> Vec<f64> {
    let pull = |(entrant, heads): (usize, &&[HeldOut])| {
        // Only the close calls decide the loss, so a score's pull is measured after its own scaling.
        let relative = |(pool, head): (&Pooling, &HeldOut)| {
            pool.factors[entrant] * spread(&head.values) / spread(&rescaled(head).values).max(0.1)
        };
        pools.iter().zip(*heads).map(relative).sum::<f64>()
    };
    let pulls: Vec<f64> = entrants.iter().enumerate().map(pull).collect();
    let total = pulls.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    pulls.iter().map(|pull| pull / total).collect()
}

/// The entrants that add something to a blend of all.
pub fn contributors(entrants: &Entrants) -> Vec<usize> {
    if entrants.len() == 1 {
        return vec![0];
    }
    // Shrinking favours those that are good alone, and would drop a weak one that knows something else.
    let plain = pools(entrants, plain_pool);
    let shrunk =
        Vec::from_iter(plain.iter().zip(0..).map(|(pool, head)| shrunk(pool.clone(), &of_head(entrants, head))));
    let [plain, shrunk] = [plain, shrunk].map(|pools| shares(entrants, &pools));
    (0..entrants.len()).filter(|&entrant| shrunk[entrant].max(plain[entrant]) >= LEAST_SHARE).collect()
}

fn cross_fitted(entrants: &Entrants) -> Vec<HeldOut> {
    let blend_head = |head: usize| {
        let members = of_head(entrants, head);
        members[0].cross_fit(|kept, held| {
            let fitted_on: Vec<HeldOut> = members.iter().map(|member| member.select(kept)).collect();
            let applied_to: Vec<Dense<f64>> = members.iter().map(|member| member.values.select(held)).collect();
            shrunk_pool(&fitted_on.iter().collect::<Vec<_>>()).apply(&applied_to.iter().collect::<Vec<_>>())
        })
    };
    (0..entrants[0].len()).map(blend_head).collect()
}

/// The first entrant that is as good as the best within noise, unless a blend clearly beats it.
/// So the simplest should come first. If it `leans_to_blend`, only the first stands alone, and only if it
/// is the best: a winner among unlike models on noisy folds does worse on new rows than their blend.
pub fn choose(entrants: &Entrants, leans_to_blend: bool) -> Choice {
    let alone = |entrant: usize| Choice {
        members: vec![(entrant, 1.0)],
        pools: Vec::new(),
        held_out: entrants[entrant].to_vec(),
    };
    if entrants.len() == 1 {
        return alone(0);
    }
    let targets = &entrants[0][0].targets;
    let singles: Vec<Vec<f64>> = entrants.iter().map(|&heads| summed_losses(&cross_fitted(&[heads]))).collect();
    // Cross-fitting adds noise of its own, so a lead must also show without it.
    let plain: Vec<Vec<f64>> =
        entrants.iter().map(|heads| summed_losses(&heads.iter().map(rescaled).collect::<Vec<_>>())).collect();
    let beats =
        |a: usize, b: usize| [&singles, &plain].iter().all(|losses| lead(&losses[a], &losses[b], targets) >= 1.0);
    let is_unbeaten = |&entrant: &usize| !(0..entrants.len()).any(|other| beats(other, entrant));
    let simple = (0..entrants.len()).find(is_unbeaten).unwrap_or(0);

    let chosen = contributors(entrants);
    let members: Vec<&[HeldOut]> = chosen.iter().map(|&entrant| entrants[entrant]).collect();
    if members.len() < 2 {
        return alone(simple);
    }
    let held_out = cross_fitted(&members);
    let mean = |entrant: usize| weighted_mean(&plain[entrant], &targets.weights);
    let least_lead = match leans_to_blend {
        false => 1.5,
        true if simple == 0 && (1..entrants.len()).all(|other| mean(0) <= mean(other)) => 1.0,
        true => -1.5,
    };
    if lead(&summed_losses(&held_out), &singles[simple], targets) < least_lead {
        return alone(simple);
    }
    let pools = pools(&members, shrunk_pool);
    Choice { members: chosen.into_iter().zip(shares(&members, &pools)).collect(), pools, held_out }
}
