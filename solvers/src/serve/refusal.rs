//! The answer to a request that cannot be met.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

/// What went wrong, and with which key of the request.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub error: String,
    pub field: Option<String>,
}

#[derive(Debug)]
pub struct Refusal(StatusCode, Problems);

#[derive(Debug, Serialize)]
struct Problems {
    #[serde(flatten)]
    first: Problem,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    others: Vec<Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self(status, Problems { first: Problem { error: error.into(), field: None }, others: Vec::new() })
    }

    /// Bad keys or values.
    pub fn of(first: Problem, others: Vec<Problem>) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, Problems { first, others })
    }

    /// A fault of the service or its machine.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the service failed: {cause}"))
    }
}

impl Problem {
    /// A bad value for `field`.
    pub fn of(field: &str, error: String) -> Self {
        Self { error, field: Some(field.into()) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, json(&self.1)).into_response();
        let (name, value) = match self.0 {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

pub fn json(body: &impl Serialize) -> Response {
    let text = serde_json::to_string(body).expect("every key is a string");
    ([(header::CONTENT_TYPE, "application/json")], text + "\n").into_response()
}
