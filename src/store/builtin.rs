//! What the built-in stores can do beyond [`Backend`]. A user's own back end gets the defaults.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use super::{
    Finding,
    backend::{Backend, Counter, Incarnation, Record, Reservation},
};
use crate::{error::Error, sys::thread::lock};

pub(super) trait Builtin: Backend {
    /// Writes `value` if the record has exactly the `expected` version and value.
    ///
    /// Versions start again when a store is emptied or restored, so a version alone could match
    /// another holder's record. The default reads first, which leaves only a moment for that.
    fn replace(
        &self,
        namespace: &str,
        key: &str,
        expected: &Record,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        if self.get(namespace, key)?.as_ref() != Some(expected) {
            return Ok(None);
        }
        self.compare_and_set(namespace, key, Some(expected.version), value)
    }

    /// Each namespace that has this key, with the key's value. `None` if they cannot be listed.
    fn find_in_all(&self, _key: &str) -> Result<Option<Vec<(String, String)>>, Error> {
        Ok(None)
    }

    /// Every segment's counter, with its key.
    fn counters(&self) -> Result<Vec<(String, Counter)>, Error> {
        super::counter::list(self)
    }

    /// [`Backend::now`], but creating nothing.
    fn peek_now(&self) -> Result<Option<SystemTime>, Error> {
        self.now()
    }

    /// Whether the server loses writes in ordinary use, and not only at a fail-over.
    fn needs_fence(&self) -> bool {
        false
    }

    /// Tests how the store is set up, and changes nothing.
    fn check(&self, _is_fenced: bool) -> Result<Vec<Finding>, Error> {
        Ok(vec![Finding::warning(
            "durability",
            "this is a back end of your own, so its settings are not checked",
        )])
    }
}

/// A user's own back end.
pub(super) struct Custom<B>(pub(super) B);

impl<B: Backend> Builtin for Custom<B> {}

impl<B: Backend> Backend for Custom<B> {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        self.0.get(namespace, key)
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        self.0.list(namespace)
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        self.0.compare_and_set(namespace, key, expected, value)
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        self.0.now()
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        self.0.incarnation()
    }

    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        self.0.reserve(key, reservation)
    }
}

/// What a store has noticed about its URL or its server. Each message is kept once.
#[derive(Clone, Default)]
pub(super) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub(super) fn add(&self, message: impl Into<String>) {
        let (mut all, message) = (lock(&self.0), message.into());
        if !all.contains(&message) {
            all.push(message);
        }
    }

    pub(super) fn all(&self) -> Vec<String> {
        lock(&self.0).clone()
    }
}
