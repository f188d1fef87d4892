use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sortal::Error;

/// Why a request gets no answer. It is sent as `{"error", "help"}`.
pub struct Refusal(StatusCode, Error);

impl Refusal {
    pub fn new(status: StatusCode, cause: impl std::fmt::Display, remedy: &str) -> Self {
        Self(status, Error::input(cause).help(remedy))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(StatusCode::BAD_REQUEST, error)
    }
}

pub fn json_response(text: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], crate::screen::printable_json(text)).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        let mut response =
            (status, json_response(json!({"error": error.to_string(), "help": error.remedy()}).to_string()))
                .into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
