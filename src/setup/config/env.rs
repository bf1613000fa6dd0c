//! Settings from environment variables.

use std::env;

use super::{
    Config,
    list::find,
    value::{Given, VARIABLE_PREFIX, edit_distance, plain_name},
};
use crate::value::error::Error;

/// Variables with these prefixes are not settings. They are for tests, opaque keys and the service.
const RESERVED: [&str; 3] = ["TEST_", "OPAQUE_KEY", "SERVE_"];
const STORE: &str = "RIMEID_STORE";

impl Config {
    /// The settings in the environment: `RIMEID_STORE`, `RIMEID_NODE` and so on.
    ///
    /// An empty `RIMEID_STORE` is an error, since that is how a missing secret looks. Any other empty
    /// variable counts as unset.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for a bad value, or for a variable that
    /// starts with `RIMEID_` and is not known, or is a slip for `RIMEID_STORE`. `RIMEID_TEST_*`,
    /// `RIMEID_OPAQUE_KEY*` and `RIMEID_SERVE_*` are left alone, and so are those that Kubernetes
    /// sets for a Service named `rimeid`.
    pub fn from_env() -> Result<Self, Error> {
        Self::default().with_env()
    }

    /// These settings, with those in the environment [taking their place](Self::merge).
    ///
    /// # Errors
    ///
    /// As for [`from_env`](Self::from_env).
    pub fn with_env(self) -> Result<Self, Error> {
        let mut later = Self::default();
        for name in variables()? {
            later.set_from(&name)?;
        }
        let merged = self.merge(later);
        merged.node().map(|_| merged)
    }

    /// Takes one setting from its variable, if that is set. This is for a program with flags, which
    /// should not stop at a bad value that it does not use. A misspelt variable stops it all the same.
    ///
    /// # Errors
    ///
    /// As for [`from_env`](Self::from_env).
    pub fn set_from_env(&mut self, name: &str) -> Result<&mut Self, Error> {
        variables()?;
        self.set_from(&format!("{VARIABLE_PREFIX}{}", plain_name(name).to_uppercase()))
            .map(|()| self)
    }

    fn set_from(&mut self, variable: &str) -> Result<(), Error> {
        match env::var(variable) {
            Ok(value) if !value.is_empty() || variable == STORE => {
                self.set(variable, &value).map(drop)
            }
            Err(env::VarError::NotUnicode(_)) => {
                Err(Error::config(format_args!("{variable} is not valid UTF-8")))
            }
            _ => Ok(()),
        }
    }
}

/// The names of the variables that are settings. It is an error if one of them is misspelt.
fn variables() -> Result<Vec<String>, Error> {
    let mut variables = Vec::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        let value = value.to_string_lossy().into_owned();
        let upper = name.to_ascii_uppercase();
        let is_ours = name.strip_prefix(VARIABLE_PREFIX).is_some_and(is_setting);
        if is_ours && (!value.is_empty() || upper == STORE) {
            find(&Given { spelling: name.to_string(), value })?;
            // On Windows, a variable's name may have any case.
            if env::var_os(&upper).is_none() {
                return Err(slip(&name, &upper));
            }
            variables.push(upper);
        } else if value.contains(':')
            && edit_distance(&upper, STORE) <= 2
            && env::var_os(STORE).is_none()
        {
            return Err(slip(&name, STORE));
        }
    }
    Ok(variables)
}

fn slip(name: &str, meant: &str) -> Error {
    Error::config(format_args!("unknown setting {}; did you mean {meant}?", name.escape_debug()))
}

fn is_setting(name: &str) -> bool {
    // For a Service, Kubernetes sets NAME_SERVICE_HOST, NAME_PORT, NAME_PORT_80_TCP and more.
    let is_service_link =
        name.split('_').any(|word| word == "PORT") || name.ends_with("SERVICE_HOST");
    !(is_service_link || RESERVED.iter().any(|start| name.starts_with(start)))
}
