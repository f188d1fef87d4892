//! What all pages share: one look, escaping, and the rows of data that they show. No page needs a network.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use sortal_core::{Error, Result};

use crate::exhibit::Exhibit;
use crate::words::{percent, shortened};

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("pages/", $name)))),*] };
}

/// The extension `.html` turns escaping on.
const TEMPLATES: [(&str, &str); 13] = files![
    "layout.html",
    "parts.html",
    "report.html",
    "shift.html",
    "stress.html",
    "explain.html",
    "playground.html",
    "serve.html",
    "look.css",
    "charts.js",
    "report.js",
    "playground.js",
    "serve.js"
];

/// Whether a file that begins with `head` is a page that Sortal wrote.
pub fn is_report(head: &[u8]) -> bool {
    String::from_utf8_lossy(head).contains(r#"<meta name="generator" content="Sortal">"#)
}

/// `has_charts` adds Plotly, which is most of a page's size.
pub fn render(template: &str, mut page: Value, has_charts: bool) -> Result<String> {
    page["version"] = env!("CARGO_PKG_VERSION").into();
    // The library bundles MathJax after Plotly; labels are never to be read as formulas.
    page["plotly"] = has_charts
        .then(plotly::Plot::offline_js_sources)
        .and_then(|scripts| scripts.split_inclusive("</script>").next().map(String::from))
        .into();
    let mut environment = Environment::new();
    let rendered = TEMPLATES
        .iter()
        .try_for_each(|(name, source)| environment.add_template(name, source))
        .and_then(|()| environment.get_template(template)?.render(Serde(&page)));
    rendered.map_err(|cause| Error::model(format!("the page cannot be made: {cause}")))
}

pub fn data_url(format: &str, bytes: &[u8]) -> String {
    format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// A class's name at a length that leaves room for the others.
pub fn name(class: &str) -> String {
    shortened(class, 80)
}

/// The bytes that a page may still spend on rows of data.
pub struct Room(pub usize);

impl Room {
    /// Takes what `part` will need once escaped, if that much is left.
    pub fn takes(&mut self, part: &Value) -> bool {
        fn size(value: &Value) -> usize {
            match value {
                Value::String(text)
                    if text.starts_with("data:image/") && !text.contains(['<', '&', '"', '\'', '>']) =>
                {
                    text.len() + 50
                }
                Value::String(text) => text.len() + 5 * text.matches(['<', '>', '&', '"', '\'', '/']).count() + 24,
                Value::Array(items) => items.iter().map(size).sum(),
                Value::Object(fields) => fields.values().map(size).sum::<usize>() + 30,
                _ => 8,
            }
        }
        self.0.checked_sub(size(part)).map(|left| self.0 = left).is_some()
    }

    /// The cards that fit.
    pub fn cards(&mut self, exhibits: &[Exhibit]) -> Vec<Value> {
        let card = |Exhibit { place, truth, decision, cells, thumbnail }: &Exhibit| {
            json!({
                "place": shortened(place, 200),
                "truth": truth.as_deref().map(name),
                "decision": decision.as_ref().map(|(label, confidence)| [name(label), percent(*confidence)]),
                "cells": cells,
                "picture": thumbnail.as_ref().map(|jpeg| data_url("jpeg", jpeg)),
            })
        };
        exhibits.iter().map(card).filter(|card| self.takes(card)).collect()
    }
}
