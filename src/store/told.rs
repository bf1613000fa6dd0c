//! Passes a store's warnings on to a generator's or a segment's user.

use std::collections::HashSet;

use super::Store;
use crate::value::event::Event;

/// The warnings that one user has had.
#[derive(Default)]
pub(crate) struct Told(HashSet<String>);

impl Told {
    /// Each of the store's warnings that is new to this user.
    pub(crate) fn news(&mut self, store: &Store) -> impl Iterator<Item = Event> {
        let all = store.warnings().into_iter();
        all.filter(|message| self.0.insert(message.clone()))
            .map(|message| Event::Warning { message })
    }
}
