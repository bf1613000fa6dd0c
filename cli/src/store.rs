//! `--store`, and the state folder, which stands in for it where a copy of it can do little harm.

use rimeid::{Config, Layout, Store};

use crate::output::{Result, say};

/// Gives the settings the state folder if they have no store.
///
/// On a shared store the default namespace is the library's, so that the two keep apart.
pub fn default_to_state_folder(config: &mut Config, layout: Option<&Layout>) -> Result {
    if config.get("store").is_some() {
        return Ok(());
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
    Ok(())
}

/// Fails unless the user has chosen a store. `namespace` is the one that the command would have in the
/// state folder, if it uses any.
pub fn require(config: &Config, namespace: Option<&str>) -> Result {
    if config.get("store").is_some() {
        return Ok(());
    }
    let url = state_folder_url().unwrap_or_else(|| "file:/PATH".to_owned());
    let mut flags = format!("--store {}", quoted(&url));
    if let (Some(namespace), None) = (namespace, config.get("namespace")) {
        flags += &format!(" --namespace {namespace}");
    }
    Err(format!(
        "this command needs a store, as --store or RIMEID_STORE. Several machines or containers must \
         share one, such as postgres://HOST/DATABASE. For your state folder, which covers this machine \
         only, add: {flags}"
    )
    .into())
}

/// The store, for a command that only looks at it.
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
pub fn state_folder_namespace(layout: &Layout) -> String {
    layout.canonical().to_string().replace([':', '='], "-").replace(',', "_")
}

/// The text as one word for the shell.
fn quoted(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/:._-".contains(c)) {
        true => text.to_owned(),
        false if cfg!(windows) => format!("\"{text}\""),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

pub fn say_warnings(store: &Store) {
    store.warnings().iter().for_each(|message| say("warning", message));
}
