//! An error in the form that the page receives.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::view::error::Error;
use crate::{store, text};

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Forbidden(why) => Self(StatusCode::FORBIDDEN, why),
            Error::NotFound(why) => Self(StatusCode::NOT_FOUND, why),
            Error::Failed(why) | Error::NeedsApproval(why) => Self(StatusCode::CONFLICT, why),
            Error::Cluster(_) | Error::Io(_) => Self(StatusCode::BAD_GATEWAY, error.to_string()),
        }
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Refused { code: 403, message } => Self(StatusCode::FORBIDDEN, message),
            store::Error::Refused { code: 400 | 422, message } => Self(StatusCode::CONFLICT, message),
            other => Error::from(other).into(),
        }
    }
}

impl Problem {
    pub fn sentence(&self) -> String {
        let mut message = text::sentence(&self.1);
        message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        message
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"message": self.sentence()}))).into_response()
    }
}
