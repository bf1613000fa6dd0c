//! What the requests share.

use std::sync::Arc;

use hyper::http::request::Parts;
use jiff::tz::TimeZone;
use rimeid::{Generator, Layout};
use tokio::{
    sync::{Mutex, SetOnce, watch},
    time::sleep,
};

use super::{
    auth::Token,
    failure::{Failure, MAX_WAIT},
    ids::Ids,
    metrics::Metrics,
    segments::Segments,
};

pub struct Service {
    pub layout: Layout,
    /// Whether the operator named the layout, so that a time in the future is decoded too.
    pub is_layout_given: bool,
    pub zone: TimeZone,
    /// `None` if Leaf's file switches this mode off. It is set once there is a node.
    pub ids: Option<SetOnce<Ids>>,
    /// `None` if Leaf's file switches this mode off, or there is no store that has counters.
    pub segments: Option<Arc<Segments>>,
    /// What the start is waiting for, once it is clear that it will take a while.
    pub waiting: watch::Sender<Option<String>>,
    /// Batches pass here one by one before their text is made, so that many of them cannot take the
    /// runtime's threads for long.
    pub formatting: Mutex<()>,
    pub has_leaf_routes: bool,
    pub token: Option<Token>,
    pub metrics: Arc<Metrics>,
}

impl Service {
    /// Whether the request has the token, if one is needed.
    pub fn admits(&self, request: &Parts) -> bool {
        self.token.as_ref().is_none_or(|token| token.is_in(&request.headers))
    }

    pub fn generator(&self) -> Option<&Generator> {
        Some(&self.ids.as_ref()?.get()?.generator)
    }

    /// A request that comes just before the node is claimed waits for that.
    pub async fn ids(&self) -> Result<&Ids, Failure> {
        let ids = self.ids.as_ref().ok_or_else(|| Failure::switched_off("Snowflake IDs"))?;
        if let Some(ids) = ids.get() {
            return Ok(ids);
        }
        // The box keeps the usual path's future small.
        Box::pin(async {
            tokio::select! {
                biased;
                ids = ids.wait() => return Ok(ids),
                () = self.begins_to_wait() => {}
                () = sleep(MAX_WAIT) => {}
            }
            Err(Failure::unavailable("not_ready", self.why_no_node()))
        })
        .await
    }

    pub fn segments(&self) -> Result<&Arc<Segments>, Failure> {
        self.segments.as_ref().ok_or_else(|| Failure::switched_off("segments"))
    }

    pub async fn begins_to_wait(&self) {
        let _ = self.waiting.subscribe().wait_for(Option::is_some).await;
    }

    pub fn why_no_node(&self) -> String {
        let reason = self.waiting.borrow();
        format!("there is no node yet: {}", reason.as_deref().unwrap_or("one is being claimed"))
    }
}
