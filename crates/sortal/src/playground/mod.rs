//! A page of live panels. The page only sends its controls; every number is worked out here.

mod fit;
mod formulas;
mod plane;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sortal_core::{Context, Error, Result};

use crate::report::html::render;
use crate::words::quoted;

/// What a panel shows.
#[derive(Serialize)]
pub struct Panel {
    /// For Plotly.
    figure: Value,
    readouts: Vec<(&'static str, String)>,
    /// Why there is no model.
    error: Option<String>,
}

impl Panel {
    fn new(figure: Value, readouts: Vec<(&'static str, String)>) -> Self {
        Self { figure, readouts, error: None }
    }
}

/// The HTML page, which posts each panel's controls as JSON to `panels/NAME`, beside itself.
pub fn page() -> Result<String> {
    let models: Vec<&str> = crate::models::family::FAMILIES.iter().map(|family| family.name).chain(["auto"]).collect();
    render("playground.html", json!({"title": "How classifiers decide", "is_live": true, "models": models}), true)
}

/// Answers such a post.
pub fn panel(name: &str, controls: &[u8], context: &Context) -> Result<Panel> {
    fn read<T: DeserializeOwned>(controls: &[u8]) -> Result<T> {
        serde_json::from_slice(controls).map_err(|cause| Error::input(format!("the controls are not valid: {cause}")))
    }
    match name {
        "boundary" => Ok(plane::boundary(read(controls)?, context)),
        "losses" => Ok(formulas::losses(read(controls)?)),
        "softmax" => Ok(formulas::probabilities(read(controls)?)),
        "discriminants" => plane::discriminants(read(controls)?, context),
        "threshold" => Ok(formulas::threshold(read(controls)?)),
        "fit" => fit::fit(read(controls)?, context),
        _ => Err(Error::input(format!("there is no panel {}", quoted(name)))),
    }
}

/// `count` evenly spaced values from `-reach` to `reach`.
fn steps(reach: f64, count: usize) -> Vec<f64> {
    (0..count).map(|step| reach * (2 * step as i32 + 1 - count as i32) as f64 / (count - 1) as f64).collect()
}
