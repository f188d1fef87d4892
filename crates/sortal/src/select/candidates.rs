//! Which models are worth trying on data of a given shape.

use sortal_core::Result;

use super::Request;
use crate::data::split::{Rows, Training};
use crate::features::Plan;
use crate::models::family::{Family, Width};
use crate::models::learner::Params;
use crate::notice::Notice;

/// A family of models on one kind of features.
#[derive(Clone)]
pub struct Candidate {
    pub name: &'static str,
    pub family: &'static Family,
    pub plan: Plan,
    /// Settings that are not tuned.
    pub fixed: Params,
}

impl Candidate {
    fn new(family: &'static Family, training: &Rows<Training>, request: &Request) -> Self {
        /// The most weights that one vocabulary may ask of a linear model.
        const MAX_TERM_WEIGHTS: usize = 10_000_000;
        let outputs = training.classes().max(training.heads().len());
        let max_terms = match family.width {
            Width::Any => (MAX_TERM_WEIGHTS / outputs).min(200_000),
        };
        Self { name: family.name, family, plan: Plan { style: family.style, max_terms }, fixed: request.fixed.clone() }
    }
}

/// The simplest comes first.
pub fn choose(training: &Rows<Training>, request: &Request, _: &mut Vec<Notice>) -> Result<Vec<Candidate>> {
    Ok(vec![Candidate::new(request.family.map_or_else(|| Family::named("logistic"), Ok)?, training, request)])
}
