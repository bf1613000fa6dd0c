use std::sync::{Arc, Mutex};

use crate::sys::thread::lock;

/// What a store has noticed about its URL or its server. Each message is kept once.
#[derive(Clone, Default)]
pub(super) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub(super) fn add(&self, message: impl Into<String>) {
        let mut all = lock(&self.0);
        let message = message.into();
        if !all.contains(&message) {
            all.push(message);
        }
    }

    pub(super) fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }

    pub(super) fn all(&self) -> Vec<String> {
        lock(&self.0).clone()
    }
}
