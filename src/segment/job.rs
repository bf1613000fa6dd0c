//! A fetcher as a job for its store's worker. It tells a key's failure from the store's.

use std::{
    mem,
    sync::{Arc, Weak},
    time::Instant,
};

use super::{
    fetcher::Fetcher,
    schedule::{Job, Next, Outcome},
    shared::Shared,
};
use crate::{
    store::Backend,
    value::{
        error::{Error, ErrorKind},
        event::Event,
    },
};

/// It ends when the segment's last handle is dropped.
pub(super) struct FetchJob {
    fetcher: Fetcher,
    shared: Weak<Shared>,
    /// Whether a failure of this key has been reported, and no recovery since.
    is_troubled: bool,
}

impl FetchJob {
    pub(super) fn new(fetcher: Fetcher, shared: &Arc<Shared>) -> Self {
        Self { fetcher, shared: Arc::downgrade(shared), is_troubled: false }
    }
}

impl Job for FetchJob {
    fn next(&self) -> Next {
        let shared = self.shared.upgrade();
        shared.map_or(Next::Never, |shared| self.fetcher.next(&shared, Instant::now()))
    }

    fn run(&mut self) -> Outcome {
        let Some(shared) = self.shared.upgrade() else { return Outcome::Idle };
        let Some(fetched) = self.fetcher.poll(&shared, Instant::now) else { return Outcome::Idle };
        let Err(error) = fetched else {
            if mem::take(&mut self.is_troubled) {
                shared.observer.post(Event::Recovered);
            }
            return Outcome::Done;
        };
        let key = shared.key.clone();
        let is_of_store = error.kind() == ErrorKind::Store;
        if is_of_store && is_store_down(&shared) {
            return Outcome::StoreDown { key, error, observer: shared.observer.clone() };
        }
        // If the first fetch fails for good, `build` returns the error, and that is report enough.
        if (is_of_store || shared.fetches() > 0) && !mem::replace(&mut self.is_troubled, true) {
            shared.observer.post(Event::FetchFailed { key, error });
        }
        Outcome::Failed
    }

    fn hold(&self, error: &Error) {
        if let Some(shared) = self.shared.upgrade() {
            shared.report_failure(error.clone(), true);
        }
    }
}

/// Looks for a counter that need not exist, which works whatever rows are locked. A server that has
/// become a standby has no incarnation.
fn is_store_down(shared: &Shared) -> bool {
    let read = shared.store.incarnation().and_then(|_| shared.store.raise("_any", 0, None));
    read.is_err_and(|error| error.kind() == ErrorKind::Store)
}
