#![cfg(feature = "std")]

use std::{convert::Infallible, fmt, sync::Arc};

use super::{generate::GenerateError, kind::ErrorKind, value::ValueError};

/// An error from building, closing or a store. The crate's other errors convert into it.
///
/// The message includes the cause, and never a password.
///
/// ```
/// use rimeid::{ErrorKind, Generator, Layout};
///
/// let error = Generator::builder(Layout::DEFAULT).build().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidConfig);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

impl Error {
    /// Makes an error. A store [`Backend`](crate::store::Backend) of your own needs this.
    ///
    /// ```
    /// use rimeid::{Error, ErrorKind};
    ///
    /// assert_eq!(Error::new(ErrorKind::Store, "etcd is down").to_string(), "etcd is down");
    /// ```
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    pub(crate) fn config(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidConfig, message)
    }

    /// The kind of error.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ValueError> for Error {
    fn from(error: ValueError) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<GenerateError> for Error {
    fn from(error: GenerateError) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
