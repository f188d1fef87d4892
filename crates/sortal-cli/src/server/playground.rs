//! The routes of `sortal playground`.

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Request};
use axum::response::Html;
use axum::routing::{get, post};
use sortal::{Context, Result, playground};

use super::Queue;

pub fn routes(queue: Queue, seed: u64) -> Result<Router> {
    let page = Bytes::from(playground::page()?);
    let panel = async move |Path(name): Path<String>, request: Request| {
        let work = move |controls: Vec<u8>| {
            Ok(serde_json::json!(playground::panel(&name, &controls, &Context::default().with_seed(seed))?).to_string())
        };
        queue.answer(request, work).await
    };
    Ok(Router::new().route("/", get(async move || Html(page))).route("/panels/{name}", post(panel)))
}
