//! `--store`, and the file store that stands in for it.

use rimeid::{Config, Layout, Store};

use crate::output::{Result, say};

/// Gives the settings the state folder if they have no store, and says whether it did.
///
/// On a shared store the default namespace is the library's, so that the two keep apart.
pub fn default_to_state_folder(config: &mut Config, layout: Option<&Layout>) -> Result<bool> {
    if config.get("store").is_some() {
        return Ok(false);
    }
    let url = state_folder_url();
    let url = url.ok_or("there is no usable state folder; set XDG_STATE_HOME, or give --store")?;
    config.set("store", &url)?;
    if let (Some(layout), None) = (layout, config.get("namespace")) {
        if config.get("nodes").is_some() {
            // The range would be recorded for good, and every run without it refused.
            return Err("--nodes needs a --store or a --namespace".into());
        }
        config.set("namespace", &state_folder_namespace(layout))?;
    }
    Ok(true)
}

pub fn open(mut config: Config) -> Result<Store> {
    default_to_state_folder(&mut config, None)?;
    Ok(config.store()?)
}

/// The namespace that `rimeid new` would lease in with these settings.
pub fn namespace(mut config: Config, layout: &Layout) -> Result<String> {
    default_to_state_folder(&mut config, Some(layout))?;
    Ok(config.get("namespace").unwrap_or("default").to_owned())
}

fn state_folder_url() -> Option<String> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("rimeid");
    Some(format!("file:{}", folder.to_str()?))
}

/// The state folder has one namespace for each layout.
fn state_folder_namespace(layout: &Layout) -> String {
    layout.canonical().to_string().replace([':', '='], "-").replace(',', "_")
}

pub fn say_warnings(store: &Store) {
    store.warnings().iter().for_each(|message| say("warning", message));
}
