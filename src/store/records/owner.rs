//! The record that gives a node to one namespace.

use super::address::{Address, Kind};
use crate::store::codec::{Codec, Fields};

use crate::value::layout::{Layout, shape::Shape};

#[derive(Clone)]
pub(crate) struct OwnerRecord {
    /// In its canonical form.
    pub(crate) layout: Layout,
    pub(crate) node: u64,
    pub(crate) namespace: String,
}

impl OwnerRecord {
    pub(crate) const NAMESPACE: &str = "_owners";

    pub(crate) fn at(shape: &Shape, node: u64) -> Address<Self> {
        Address::new(Self::NAMESPACE, shape.key(shape.node_bits(node)))
    }
}

impl Codec for OwnerRecord {
    const KIND: &str = "owner";

    fn body(&self) -> String {
        let Self { layout, node, namespace } = self;
        format!("layout={layout} node={node} namespace={namespace}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            layout: body.next("layout")?,
            node: body.next("node")?,
            namespace: body.last("namespace")?.to_owned(),
        })
    }
}

impl Kind for OwnerRecord {}
