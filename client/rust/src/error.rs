use tonic::Code;

use crate::api::{Fault, Outcome, Status};

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address, token or certificate cannot be used.
    #[error("{0}")]
    Settings(String),
    /// No node answered in time. A call that changes something may have taken effect all the same: repeat it
    /// with the same instance id and request id.
    #[error("cannot reach Tassel at {addresses}: {cause}")]
    Unavailable { addresses: String, cause: String },
    /// A node refused the call.
    #[error("{message}")]
    Refused { code: Code, message: String },
    /// The awaited instance failed, or was cancelled or terminated.
    #[error("instance {id} {}", describe(*status, fault.as_deref()))]
    NotCompleted { id: String, status: Status, fault: Option<Box<Fault>> },
    /// A value could not be written as JSON, or read as the type that was asked for.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// The gRPC code, if a node refused the call.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// The error for an instance that has no output.
    pub fn not_completed(id: &str, outcome: Outcome) -> Self {
        Self::NotCompleted { id: id.to_owned(), status: outcome.status(), fault: outcome.error.map(Box::new) }
    }

    pub(crate) fn refused(status: &tonic::Status) -> Self {
        let message = match status.message() {
            "" => status.code().description(),
            message => message,
        };
        Self::Refused { code: status.code(), message: message.to_owned() }
    }
}

fn describe(status: Status, fault: Option<&Fault>) -> String {
    let ending = match status {
        Status::Failed => "failed",
        Status::Cancelled => "was cancelled",
        Status::Terminated => "was terminated",
        Status::Incident => "stopped at an incident",
        _ => "has not completed",
    };
    match fault {
        None => ending.to_owned(),
        Some(fault) if fault.message.is_empty() => format!("{ending}: {}", fault.r#type),
        Some(fault) => format!("{ending}: {}: {}", fault.r#type, fault.message),
    }
}
