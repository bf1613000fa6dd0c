//! Leased nodes: a span of ticks on a node is written to a store before it is used.
#![cfg(feature = "std")]

pub(crate) mod choice;
mod claim;
pub(crate) mod fence;
mod first_claim;
pub(crate) mod holder;
pub(crate) mod keeper;
pub(crate) mod namespace;
pub(crate) mod record;
pub(crate) mod skew;
pub(crate) mod terms;

use crate::event::Event;

/// For a lease that is pinned to the node of a fixed generator. Neither of the two can give way.
pub(crate) fn shared_node_warning(node: u64) -> Event {
    let message = format!(
        "node {node} is both fixed and leased in this process, so the two generators can make the \
         same IDs; give them different nodes"
    );
    Event::Warning { message }
}
