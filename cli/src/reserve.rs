//! Reserving a node, for `rimeid store reserve` and `rimeid sql`.

use rimeid::{Config, Layout, ReservedNode};

use crate::{
    output::{Result, say},
    store,
};

/// With no layout in the settings, it is the namespace's own. `check` can refuse it first.
pub fn reserve(
    mut config: Config,
    name: &str,
    check: fn(&Layout) -> Result,
) -> Result<(Layout, ReservedNode)> {
    let has_layout = config.get("layout").or(config.get("epoch")).is_some();
    let mut layout = config.layout()?;
    let is_state_folder = store::default_to_state_folder(&mut config, Some(&layout))?;
    let (store, namespace) = (config.store()?, config.get("namespace").unwrap_or("default"));
    match store.namespace(namespace)? {
        _ if has_layout => {}
        Some(found) => layout = found.layout,
        // A new namespace with a layout that nobody chose is nearly always a mistake.
        None => {
            if let (Some(other), false) = (store.namespaces()?.first(), is_state_folder) {
                return Err(format!(
                    "the store has no namespace {namespace:?}, but has others, such as {:?}; give your \
                     generators' --namespace, or a --layout to start a new one",
                    other.name
                )
                .into());
            }
        }
    }
    check(&layout)?;
    if !has_layout {
        config.set("layout", &layout.to_string())?;
    }
    let reserved = config.builder()?.store(&store).reserve(name)?;
    store::say_warnings(&store);
    if is_state_folder {
        say(
            "warning",
            "the node is reserved in your state folder only; for generators on another store, give its --store",
        );
    }
    Ok((layout, reserved))
}
