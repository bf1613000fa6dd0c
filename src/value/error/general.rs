#![cfg(feature = "std")]

use std::{convert::Infallible, error::Error as StdError, fmt, sync::Arc, time::Duration};

use super::{generate::GenerateError, kind::ErrorKind, value::ValueError};

/// An error from building, closing or a store. The crate's other errors convert into it.
///
/// The message includes the cause, and never a password. Where a driver or the operating system has
/// failed, [`source`](std::error::Error::source) gives its own error.
///
/// ```
/// use rimeid::{ErrorKind, Generator, Layout};
///
/// let error = Generator::builder(Layout::DEFAULT).build().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidConfig);
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    details: Arc<Details>,
}

#[derive(Clone)]
struct Details {
    message: String,
    retry_after: Option<Duration>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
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
        Self {
            kind,
            details: Arc::new(Details {
                message: message.to_string(),
                retry_after: None,
                source: None,
            }),
        }
    }

    /// Makes an error from another, which gives the message and is kept as the source.
    ///
    /// ```
    /// use rimeid::{Error, ErrorKind};
    /// use std::{error::Error as _, io};
    ///
    /// let error = Error::caused_by(ErrorKind::Store, io::Error::other("the disk is full"));
    /// assert!(error.source().is_some_and(|source| source.is::<io::Error>()));
    /// ```
    #[cold]
    pub fn caused_by(kind: ErrorKind, cause: impl StdError + Send + Sync + 'static) -> Self {
        Self::new(kind, &cause).with_source(cause)
    }

    pub(crate) fn with_source(mut self, source: impl StdError + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.details).source = Some(Arc::new(source));
        self
    }

    /// Puts this in front of the message.
    pub(crate) fn in_context(mut self, context: impl fmt::Display) -> Self {
        Arc::make_mut(&mut self.details).message.insert_str(0, &format!("{context}: "));
        self
    }

    pub(crate) fn config(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidConfig, message)
    }

    /// The kind of error.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For an error that was made from a [`GenerateError`], its
    /// [`retry_after`](GenerateError::retry_after).
    pub fn retry_after(&self) -> Option<Duration> {
        self.details.retry_after
    }

    pub(crate) fn with_retry_after(mut self, retry_after: Option<Duration>) -> Self {
        Arc::make_mut(&mut self.details).retry_after = retry_after;
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.details.message
    }
}

/// Two errors are equal if their kinds and messages are.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.message()) == (other.kind, other.message())
    }
}

impl Eq for Error {}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.kind).field("message", &self.message()).finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.details.source.as_deref().map(|source| source as _)
    }
}

// The source is only ever read, so a panic cannot leave it half changed.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

impl From<ValueError> for Error {
    fn from(error: ValueError) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<GenerateError> for Error {
    fn from(error: GenerateError) -> Self {
        Self::new(error.kind(), error).with_retry_after(error.retry_after())
    }
}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
