//! `--store`, and the file store that stands in for it.

use rimeid::{Layout, Store, store::StoreOptions};

use crate::{
    Result,
    args::{StoreArgs, flag_or_env},
};

pub struct Chosen {
    pub store: Store,
    pub in_state_folder: bool,
}

pub fn open(args: &StoreArgs) -> Result<Chosen> {
    let url = flag_or_env(args.store.as_ref(), "RIMEID_STORE")?;
    let in_state_folder = url.is_none();
    let url = url.or_else(|| {
        let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("rimeid");
        Some(format!("file:{}", folder.to_str()?))
    });
    let url = url.ok_or("there is no usable state folder; set XDG_STATE_HOME, or give --store")?;
    Ok(Chosen { store: StoreOptions::new().set_up(!args.no_setup).open(&url)?, in_state_folder })
}

impl Chosen {
    /// On a shared store the default is the library's, so that the two keep apart.
    pub fn namespace(&self, given: Option<&String>, layout: &Layout) -> String {
        match given {
            Some(namespace) => namespace.clone(),
            None if self.in_state_folder => {
                layout.canonical().to_string().replace([':', '='], "-").replace(',', "_")
            }
            None => "default".to_owned(),
        }
    }
}
