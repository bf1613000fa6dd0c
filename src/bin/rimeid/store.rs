//! `--store`, and the file store that stands in for it.

use rimeid::{Layout, Store, store::StoreOptions};

use crate::{
    Result,
    args::{StoreArgs, flag_or_env},
    say, time,
};

/// How long after its last use the state folder still counts as being in use.
const RECENT_MS: u64 = 3_600_000;

pub struct Chosen {
    pub store: Store,
    pub in_state_folder: bool,
}

pub fn open(args: &StoreArgs) -> Result<Chosen> {
    let url = flag_or_env(args.store.as_ref(), "RIMEID_STORE")?;
    let in_state_folder = url.is_none();
    let url = url.or_else(state_folder_url);
    let url = url.ok_or("there is no usable state folder; set XDG_STATE_HOME, or give --store")?;
    let options = StoreOptions::new().set_up(!args.no_setup).fence(!args.no_fence);
    Ok(Chosen { store: options.open(&url)?, in_state_folder })
}

fn state_folder_url() -> Option<String> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("rimeid");
    Some(format!("file:{}", folder.to_str()?))
}

/// The state folder has one namespace for each layout.
fn state_folder_namespace(layout: &Layout) -> String {
    layout.canonical().to_string().replace([':', '='], "-").replace(',', "_")
}

impl Chosen {
    /// On a shared store the default is the library's, so that the two keep apart.
    pub fn namespace(&self, given: Option<&String>, layout: &Layout) -> String {
        match given {
            Some(namespace) => namespace.clone(),
            None if self.in_state_folder => state_folder_namespace(layout),
            None => "default".to_owned(),
        }
    }
}

pub fn say_warnings(store: &Store) {
    store.warnings().iter().for_each(|message| say("warning", message));
}

/// Warns if runs without `--store` have lately used the node that this run has from another store.
pub fn warn_of_state_folder(layout: &Layout, node: u64) {
    let leases = state_folder_url()
        .and_then(|url| Store::open(&url).ok()?.leases(&state_folder_namespace(layout)).ok());
    let is_recent = |until_ms: u64| until_ms.saturating_add(RECENT_MS) > time::now_ms();
    if leases
        .unwrap_or_default()
        .iter()
        .any(|lease| lease.node == node && is_recent(lease.until_unix_ms))
    {
        let message = format_args!(
            "a run without --store used node {node} of this layout within the last hour; runs with \
             and without it can make the same IDs"
        );
        say("warning", message);
    }
}
