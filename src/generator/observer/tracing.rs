//! Events as `tracing` events, with the target `rimeid`.

use tracing::{dispatcher, error, info, subscriber::NoSubscriber, warn};

use crate::value::event::Event;

pub(super) fn has_subscriber() -> bool {
    dispatcher::get_default(|current| !current.is::<NoSubscriber>())
}

pub(super) fn raise(event: &Event) {
    let kind = event.name();
    match event {
        Event::Claimed { node } => info!(target: "rimeid", kind, node, "{event}"),
        Event::Recovered => info!(target: "rimeid", kind, "{event}"),
        Event::Lost { node } => error!(target: "rimeid", kind, node, "{event}"),
        Event::LostWrite { .. } => error!(target: "rimeid", kind, "{event}"),
        Event::Waiting { .. }
        | Event::Warning { .. }
        | Event::Rollback { .. }
        | Event::RenewalFailed { .. }
        | Event::FetchFailed { .. } => {
            warn!(target: "rimeid", kind, "{event}");
        }
    }
}
