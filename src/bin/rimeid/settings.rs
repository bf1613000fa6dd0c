//! From flags and `RIMEID_*` variables to the library's [`Config`]. A flag wins over its variable.

use std::{env, time::Duration};

use rimeid::{BareGenerator, Config, Layout};

use crate::{
    Result,
    args::{GeneratorArgs, LayoutArgs, StoreArgs},
    say,
};

/// Each setting's name, with its flag's value if the flag was given.
type Flags = Vec<(&'static str, Option<String>)>;

/// Reads the named settings and no others, so that a command is not stopped by one that it does not
/// use. clap's own look-up of variables would show a password in `--help`.
fn read(flags: Flags) -> Result<Config> {
    let mut config = Config::default();
    for (name, flag) in flags {
        let variable = format!("RIMEID_{}", name.to_uppercase().replace('-', "_"));
        match (flag, env::var(&variable)) {
            (Some(value), _) => config.set(&format!("--{name}"), &value)?,
            (None, Ok(value)) if !value.is_empty() => config.set(&variable, &value)?,
            (None, Err(env::VarError::NotUnicode(_))) => {
                return Err(format!("{variable} is not valid UTF-8").into());
            }
            (None, _) => continue,
        };
    }
    Ok(config)
}

/// The layout, for reading IDs. If a generator would refuse its epoch, this warns: the IDs may have
/// been made with that very epoch.
pub fn layout(config: &Config) -> Result<Layout> {
    let layout = config.layout()?;
    if let Err(doubt) = BareGenerator::new(layout, 0) {
        say("warning", doubt);
    }
    Ok(layout)
}

fn switch(is_on: bool) -> Option<String> {
    is_on.then(|| "true".to_owned())
}

fn duration(flag: Option<Duration>) -> Option<String> {
    flag.map(|duration| format!("{duration:?}"))
}

impl LayoutArgs {
    pub fn get(&self) -> Result<Layout> {
        layout(&self.config()?)
    }

    pub fn config(&self) -> Result<Config> {
        read(self.flags())
    }

    fn flags(&self) -> Flags {
        let mut flags = vec![("layout", self.layout.clone())];
        // RIMEID_EPOCH belongs to RIMEID_LAYOUT, and must not move a layout that a flag names.
        if self.layout.is_none() || self.epoch.is_some() {
            flags.push(("epoch", self.epoch.clone()));
        }
        flags
    }
}

impl StoreArgs {
    pub fn config(&self) -> Result<Config> {
        read(self.flags())
    }

    /// The store's settings and the namespace, for a command that looks into one.
    pub fn config_with(&self, namespace: Option<&String>) -> Result<Config> {
        read([self.flags(), vec![("namespace", namespace.cloned())]].concat())
    }

    fn flags(&self) -> Flags {
        vec![
            ("store", self.store.clone()),
            ("store-timeout", duration(self.store_timeout)),
            ("no-setup", switch(self.no_setup)),
            ("no-fence", switch(self.no_fence)),
        ]
    }
}

impl GeneratorArgs {
    pub fn config(&self) -> Result<Config> {
        let mut flags = self.layout.flags();
        flags.extend([
            ("node", self.node.clone()),
            ("isolated", switch(self.isolated)),
            ("rollback", self.rollback.clone()),
            ("borrow", duration(self.borrow)),
            ("spread", switch(self.spread)),
            ("spread-over", self.spread_over.map(|shards| shards.to_string())),
            // These two matter in a hot path only, so they have no flags.
            ("per-thread", None),
            ("ticker", None),
        ]);
        if !self.no_store {
            let nodes = self.nodes.as_ref();
            flags.extend(self.store.flags());
            flags.extend([
                ("namespace", self.namespace.clone()),
                ("nodes", nodes.map(|nodes| format!("{}-{}", nodes.start(), nodes.end()))),
                ("horizon", duration(self.horizon)),
                ("claim-timeout", duration(self.claim_timeout)),
                ("max-skew", duration(self.max_skew)),
            ]);
        }
        let config = read(flags)?;
        if self.no_store && config.get("node").is_none() {
            let message = "--no-store needs a --node, or RIMEID_NODE\n";
            clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, message).exit();
        }
        Ok(config)
    }
}

/// Fails if a variable is misspelt, or `RIMEID_STORE` is empty and no flag takes its place. Other bad
/// values are for [`read`] to find, in the commands that use them.
pub fn check_variables(has_store_flag: bool) -> Result {
    if let Err(error) = Config::from_env()
        && error.to_string().starts_with("unknown setting")
    {
        return Err(error.into());
    }
    if !has_store_flag && env::var_os("RIMEID_STORE").is_some_and(|url| url.is_empty()) {
        Config::default().set("RIMEID_STORE", "")?;
    }
    Ok(())
}
