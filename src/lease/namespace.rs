//! The record that ties a namespace to one layout and one range of nodes.

use super::terms::Terms;
use crate::{
    error::{Error, ErrorKind},
    layout::Layout,
    store::{Backend, envelope},
};

/// Nodes have numbers for keys, so this is free.
pub(super) const KEY: &str = "terms";

/// Records our terms, or checks them against those recorded. `false` means try again.
pub(super) fn agree(terms: &Terms, layout: &Layout) -> Result<bool, Error> {
    let Terms { store, namespace, nodes, .. } = terms;
    let ours = format!("layout={} nodes={}-{}", layout.canonical(), nodes.start(), nodes.end());
    let Some(record) = store.get(namespace, KEY)? else {
        return Ok(store
            .compare_and_set(namespace, KEY, None, &envelope::wrap("terms", &ours))?
            .is_some());
    };
    let place = format_args!("the record of namespace {namespace:?}");
    let theirs = envelope::open("terms", &record.value, place, |body| Some(body.to_owned()))?;
    if theirs != ours {
        let message = format_args!(
            "namespace {namespace:?} was set up with {theirs}, but this generator has {ours}"
        );
        return Err(Error::new(ErrorKind::NamespaceMismatch, message));
    }
    Ok(true)
}
