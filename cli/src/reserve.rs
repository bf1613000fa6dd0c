//! Getting ready to reserve a node, for `rimeid store reserve`, `rimeid sql` and `rimeid backfill`.

use rimeid::{Builder, Config, Layout, Store};

use crate::{output::Result, store};

/// If the settings name no layout, the namespace's own is used. `check` can refuse the layout. Nothing is
/// written yet.
pub fn prepare(
    mut config: Config,
    check: fn(&Layout) -> Result,
) -> Result<(Layout, Store, Builder)> {
    let mut layout = config.layout()?;
    store::require(&config, Some(&store::state_folder_namespace(&layout)))?;
    let store = config.store()?;
    let namespace = config.get("namespace").unwrap_or("default");
    if config.get("layout").or(config.get("epoch")).is_none() {
        if let Some(found) = store.namespace(namespace)? {
            layout = found.layout;
        } else if let Some(other) = store.namespaces()?.first() {
            // A new namespace with a layout that nobody chose is nearly always a mistake.
            return Err(format!(
                "the store has no namespace {namespace:?}, but has others, such as {:?}; give your \
                 generators' --namespace, or a --layout to start a new one",
                other.name
            )
            .into());
        }
        config.set("layout", &layout.to_string())?;
    }
    check(&layout)?;
    let builder = config.builder()?.store(&store);
    Ok((layout, store, builder))
}
