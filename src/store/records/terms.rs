//! The record that ties a namespace to one layout and one range of nodes.

use std::{fmt, ops::RangeInclusive};

use super::address::{Address, Kind};
use crate::store::codec::{Codec, Fields};

use crate::value::layout::Layout;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct TermsRecord {
    /// In its canonical form.
    pub(crate) layout: Layout,
    pub(crate) nodes: RangeInclusive<u64>,
}

impl TermsRecord {
    /// Nodes have numbers for keys, so this is free.
    pub(crate) const KEY: &str = "terms";

    pub(crate) fn at(namespace: &str) -> Address<Self> {
        Address::new(namespace, Self::KEY)
    }
}

impl Codec for TermsRecord {
    const KIND: &str = "terms";

    fn body(&self) -> String {
        format!("layout={} nodes={}-{}", self.layout, self.nodes.start(), self.nodes.end())
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        let layout = body.next("layout")?;
        let (first, last) = body.last("nodes")?.split_once('-')?;
        Some(Self { layout, nodes: first.parse().ok()?..=last.parse().ok()? })
    }
}

impl Kind for TermsRecord {
    fn describe(namespace: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the record {key:?} of namespace {namespace:?}")
    }
}
