//! The pieces of a Plotly figure that all pages share.

use serde::Serialize;
use serde_json::{Value, json};

use crate::words::abridged;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [&str; 6] = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
pub const GREY: &str = "#8a929c";
/// So that no class is told by its colour alone.
pub const SYMBOLS: [&str; 5] = ["circle", "triangle-up", "square", "diamond", "x"];

#[derive(Serialize)]
pub struct Chart {
    pub id: String,
    pub title: String,
    pub caption: String,
    pub figure: Value,
}

impl Chart {
    pub fn new(id: &str, title: &str, caption: impl Into<String>, figure: Value) -> Self {
        Self { id: id.into(), title: title.into(), caption: caption.into(), figure }
    }
}

/// A user's text for a label. Plotly reads tags and entities there.
pub fn plain(text: &str) -> String {
    abridged(text, 28).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// `base` with the keys of `more` added or replaced.
pub fn with(mut base: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| base[key] = value.clone());
    base
}

pub fn axis(title: &str) -> Value {
    json!({"title": {"text": title}})
}

/// From none to all.
pub fn share_axis(title: &str) -> Value {
    with(axis(title), json!({"range": [-0.02, 1.02], "tickformat": ".0%"}))
}

/// The places 0, 1, ... under these labels, which may repeat or look like numbers.
pub fn labelled_axis(title: &str, labels: impl Iterator<Item = impl AsRef<str>>) -> Value {
    let labels: Vec<String> = labels.map(|label| plain(label.as_ref())).collect();
    with(axis(title), json!({"tickvals": Vec::from_iter(0..labels.len()), "ticktext": labels, "showgrid": false}))
}

pub fn figure(data: Vec<Value>, x: Value, y: Value) -> Value {
    json!({"data": data, "layout": {"xaxis": x, "yaxis": y}})
}

pub fn line(name: &str, x: impl Serialize, y: impl Serialize, colour: &str) -> Value {
    json!({"x": x, "y": y, "name": name, "mode": "lines", "line": {"color": colour}})
}

/// A line with a symbol at each point, whose value shows in this d3 `format`.
pub fn marked_line(name: &str, x: &[f64], y: Vec<f64>, colour: &str, symbol: &str, format: &str) -> Value {
    let marker = json!({"symbol": symbol, "size": if x.len() > 20 { 4 } else { 8 }});
    let hover = format!("%{{y:{format}}}<extra></extra>");
    with(line(name, x, y, colour), json!({"mode": "lines+markers", "marker": marker, "hovertemplate": hover}))
}

/// An upright dotted line, for a layout's shapes.
pub fn mark_at(x: f64) -> Value {
    json!({"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": {"color": GREY, "dash": "dot", "width": 1.5}})
}

/// A dotted line to compare with.
pub fn guide(name: &str, x: [f64; 2], y: [f64; 2]) -> Value {
    with(line(name, x, y, GREY), json!({"hoverinfo": "skip", "line": {"color": GREY, "dash": "dot", "width": 1.5}}))
}

/// The points of one class.
pub fn dots(name: &str, class: usize, points: impl Iterator<Item = [f64; 2]>) -> Value {
    let (x, y): (Vec<f64>, Vec<f64>) = points.map(|[x, y]| (x, y)).unzip();
    let marker = json!({"color": COLOURS[class % COLOURS.len()], "symbol": SYMBOLS[class % SYMBOLS.len()], "size": 7});
    json!({"x": x, "y": y, "name": name, "mode": "markers", "hoverinfo": "skip", "marker": marker})
}
