//! The routes of `sortal serve`.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, Response};
use axum::routing::{get, post};
use sortal::{Body, Context, Model, Reader};

use super::refusal::json_response;
use super::{Queue, Refusal};

/// An answer is held whole, so its size is bounded too.
const MAX_ROWS: usize = 100_000;
const MAX_PROBABILITIES: usize = 2_000_000;

struct Served {
    model: Model,
    reader: Reader,
    queue: Queue,
}

pub fn routes(model: Model, queue: Queue) -> sortal::Result<Router> {
    let page = Bytes::from(model.serving_page()?);
    let description = model.openapi().to_string();
    Ok(Router::new()
        .route("/", get(async move || Html(page)))
        .route("/health", get(async || json_response(r#"{"status":"ok"}"#.into())))
        .route("/openapi.json", get(async move || json_response(description)))
        .route("/predict", post(predict))
        .with_state(Arc::new(Served { reader: model.reader(), model, queue })))
}

async fn predict(State(served): State<Arc<Served>>, request: Request) -> Result<Response, Refusal> {
    let kind =
        request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse::<mime::Mime>().ok());
    served.clone().queue.answer(request, move |body| served.answer(kind, body)).await
}

impl Served {
    fn answer(&self, kind: Option<mime::Mime>, body: Vec<u8>) -> Result<String, Refusal> {
        let Self { model, reader, .. } = self;
        let form = match kind.as_ref().map(|kind| (kind.type_().as_str(), kind.subtype().as_str())) {
            Some(("image", _) | ("application", "octet-stream")) => Body::Picture,
            Some(("text" | "application", "csv" | "tab-separated-values")) => Body::Csv,
            Some(("application", "json" | "x-ndjson" | "jsonl")) => Body::Json,
            Some(("text", "plain")) if model.takes_one_text() => Body::Text,
            _ => {
                return Err(Refusal::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "the Content-Type is missing or unknown",
                    &model.request_help(),
                ));
            }
        };
        // The library's own remedies name options of the command, which a client cannot pass.
        let refuse = |error: sortal::Error| Refusal::new(StatusCode::BAD_REQUEST, error, &model.request_help());
        let charset = kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET)).filter(|_| form != Body::Picture);
        let recoding = charset.map(|name| reader.clone().encoding(name.as_str())).transpose()?;
        let mut text = String::from("[");
        let mut rows = 0;
        let mut readable = 0;
        let mut first_problem = None;
        let limit = MAX_ROWS.min(MAX_PROBABILITIES / model.classes().len());
        for data in recoding.as_ref().unwrap_or(reader).read_body(form, body).map_err(refuse)? {
            let data = data.map_err(refuse)?;
            if rows + data.rows() > limit {
                return Err(Refusal::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("there are more than {limit} rows"),
                    "send fewer at a time",
                ));
            }
            for prediction in model.predict(&data, &Context::default()).map_err(refuse)? {
                let mut row = prediction.to_json(model.classes(), model.gives_sets());
                match prediction.problem {
                    Some(problem) => {
                        row["error"] = problem.to_string().into();
                        first_problem.get_or_insert(problem);
                    }
                    None => readable += 1,
                }
                text += if rows == 0 { "" } else { "," };
                text += &row.to_string();
                rows += 1;
            }
        }
        first_problem.filter(|_| readable == 0).map_or(Ok(text + "]"), |problem| Err(refuse(problem)))
    }
}
