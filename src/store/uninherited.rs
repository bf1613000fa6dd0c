use crate::{
    sys::fork::Process,
    value::error::{Error, GenerateError, Refusal},
};

/// A value that a child can neither use nor drop, since its sockets and locks are the parent's.
pub(super) struct Uninherited<T> {
    process: Result<Process, Error>,
    /// `None` only while this is dropped.
    value: Option<T>,
}

impl<T> Uninherited<T> {
    pub(super) fn new(value: T) -> Self {
        Self { process: Process::current(), value: Some(value) }
    }

    pub(super) fn get(&self) -> Result<&T, Error> {
        let process = self.process.clone()?;
        self.value
            .as_ref()
            .filter(|_| process.is_current())
            .ok_or_else(|| GenerateError::new(Refusal::Forked).into())
    }
}

impl<T> Drop for Uninherited<T> {
    fn drop(&mut self) {
        if self.process.as_ref().is_ok_and(|process| !process.is_current()) {
            std::mem::forget(self.value.take());
        }
    }
}
