//! Passes a store's warnings on to a generator's or a segment's user.

use std::collections::HashSet;

use super::Store;
use crate::{event::Event, observer::Observer};

/// The warnings that one user has had.
#[derive(Default)]
pub(crate) struct Told(HashSet<String>);

impl Told {
    /// Posts each of the store's warnings that is new to this user.
    pub(crate) fn post_news(&mut self, store: &Store, observer: &Observer) {
        for message in store.warnings() {
            if self.0.insert(message.clone()) {
                observer.post(Event::Warning { message });
            }
        }
    }
}
