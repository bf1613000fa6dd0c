//! What the requests share.

use std::sync::Arc;

use jiff::tz::TimeZone;
use rimeid::Layout;

use super::{auth::Token, failure::Failure, ids::Ids, metrics::Metrics, segments::Segments};

pub struct Service {
    pub layout: Layout,
    /// Whether the operator named the layout, so that a time in the future is decoded too.
    pub is_layout_given: bool,
    pub zone: TimeZone,
    /// `None` if Leaf's file switches this mode off.
    pub ids: Option<Ids>,
    /// `None` if Leaf's file switches this mode off, or there is no store that has counters.
    pub segments: Option<Arc<Segments>>,
    pub has_leaf_routes: bool,
    pub token: Option<Token>,
    pub metrics: Arc<Metrics>,
}

impl Service {
    pub fn ids(&self) -> Result<&Ids, Failure> {
        self.ids.as_ref().ok_or_else(|| Failure::switched_off("Snowflake IDs"))
    }

    pub fn segments(&self) -> Result<&Arc<Segments>, Failure> {
        self.segments.as_ref().ok_or_else(|| Failure::switched_off("segments"))
    }
}
