//! A status, for a health page. Durations are whole milliseconds, and an error is its message.
#![cfg(feature = "std")]

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{
    generator::Status,
    segment::SegmentStatus,
    value::{error::Error, time::millis},
};

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("Status", 8)?;
        fields.serialize_field("node", &self.node)?;
        fields.serialize_field("ready", &self.ready)?;
        fields.serialize_field("lead_ms", &millis(self.lead))?;
        fields.serialize_field("rollbacks", &self.rollbacks)?;
        fields.serialize_field("full_ticks", &self.full_ticks)?;
        fields.serialize_field("refusals", &self.refusals)?;
        fields.serialize_field("lease_left_ms", &self.lease_left.map(millis))?;
        fields.serialize_field("store_error", &self.store_error.as_ref().map(Error::message))?;
        fields.end()
    }
}

impl Serialize for SegmentStatus {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("SegmentStatus", 5)?;
        fields.serialize_field("left", &self.left)?;
        fields.serialize_field("step", &self.step)?;
        fields.serialize_field("fetches", &self.fetches)?;
        fields.serialize_field("shortages", &self.shortages)?;
        fields.serialize_field("store_error", &self.store_error.as_ref().map(Error::message))?;
        fields.end()
    }
}
