//! Errors as HTTP responses.

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use tonic::{Code, Status};

pub(in crate::api) struct Refusal {
    http: StatusCode,
    status: Status,
}

impl Refusal {
    /// A mistake for which HTTP has a closer status than 400.
    pub(super) fn malformed(http: StatusCode, message: impl Into<String>) -> Self {
        Self { http, status: Status::invalid_argument(message) }
    }

    pub(super) fn no_method() -> Self {
        Status::not_found("there is no such path: calls look like POST /v1/Instance/Start").into()
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self { http: StatusCode::from_u16(describe(status.code()).1).expect("it has three digits"), status }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body =
            serde_json::json!({"code": code_name(self.status.code()), "message": self.status.message()});
        let mut response = (self.http, super::json(body.to_string())).into_response();
        let advice = match self.http {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, HeaderValue::from_static("POST"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self.status.code());
        response
    }
}

pub(crate) fn code_name(code: Code) -> &'static str {
    describe(code).0
}

/// The name and the HTTP status that `google.rpc.Code` gives each code.
fn describe(code: Code) -> (&'static str, u16) {
    match code {
        Code::Ok => ("OK", 200),
        Code::Cancelled => ("CANCELLED", 499),
        Code::Unknown => ("UNKNOWN", 500),
        Code::InvalidArgument => ("INVALID_ARGUMENT", 400),
        Code::DeadlineExceeded => ("DEADLINE_EXCEEDED", 504),
        Code::NotFound => ("NOT_FOUND", 404),
        Code::AlreadyExists => ("ALREADY_EXISTS", 409),
        Code::PermissionDenied => ("PERMISSION_DENIED", 403),
        Code::ResourceExhausted => ("RESOURCE_EXHAUSTED", 429),
        Code::FailedPrecondition => ("FAILED_PRECONDITION", 400),
        Code::Aborted => ("ABORTED", 409),
        Code::OutOfRange => ("OUT_OF_RANGE", 400),
        Code::Unimplemented => ("UNIMPLEMENTED", 501),
        Code::Internal => ("INTERNAL", 500),
        Code::Unavailable => ("UNAVAILABLE", 503),
        Code::DataLoss => ("DATA_LOSS", 500),
        Code::Unauthenticated => ("UNAUTHENTICATED", 401),
    }
}
