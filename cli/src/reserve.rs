//! Reserving a node, for `rimeid store reserve` and `rimeid sql`.

use rimeid::{Config, Layout, ReservedNode};

use crate::{output::Result, store};

/// If the settings name no layout, the namespace's own is used. `check` can refuse the layout before
/// anything is written.
pub fn reserve(
    mut config: Config,
    name: &str,
    check: fn(&Layout) -> Result,
) -> Result<(Layout, ReservedNode)> {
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
    let reserved = config.builder()?.store(&store).reserve(name)?;
    store::say_warnings(&store);
    Ok((layout, reserved))
}
