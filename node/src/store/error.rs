//! Why the store failed.

use crate::model::Error;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// The lane's token is stale. Nothing was written.
    #[error("another node has taken over")]
    Fenced,
    /// The database refused one of the user's statements. Nothing was written.
    #[error("{0}")]
    Rejected(String),
    /// An instance to insert exists, or a row to update or consume does not. Nothing was written.
    #[error("the commit conflicts with what is stored: {0}")]
    Conflict(String),
    /// Anything else. A write may or may not have happened.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
}

pub type StoreResult<T> = Result<T, StoreError>;

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error.to_string())
    }
}

/// Why a store could not be opened. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the data directory {} is in use by another Tassel process", .0.display())]
    InUse(std::path::PathBuf),
    #[error(
        "the store was written by a newer version of Tassel (format {found}; this version knows up to {known})"
    )]
    Newer { found: usize, known: usize },
    /// A bad URL or certificate, or a database that Tassel cannot use.
    #[error("{0}")]
    Invalid(String),
    /// Trying again may help.
    #[error("{0}")]
    Unavailable(String),
}
