//! Settings, and opening a generator or a segment with them.

use std::{collections::HashMap, env, path::Path, sync::Arc};

use pyo3::prelude::*;
use rimeid::{Config, Error, ErrorKind, Segment};

use crate::{
    exit,
    hooks::{log, raise},
    source::{Handle, Source},
    task::Task,
};

/// The settings that the variables give, once the library has checked them.
#[pyfunction]
pub fn environment() -> PyResult<HashMap<String, String>> {
    let config = Config::from_env().map_err(raise)?;
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let setting = |variable: String| {
        let name = variable.strip_prefix("RIMEID_")?.to_lowercase();
        config.get(&name).map(|value| (name, value.to_owned()))
    };
    Ok(names.filter_map(setting).collect())
}

/// Merges layers of settings as the library does. A later one wins.
#[pyfunction]
#[pyo3(signature = (*layers))]
pub fn merge(layers: Vec<HashMap<String, String>>) -> PyResult<HashMap<String, String>> {
    let mut merged = Config::default();
    for layer in &layers {
        merged = merged.merge(config(layer)?);
    }
    let setting = |name: &String| Some((name.clone(), merged.get(name)?.to_owned()));
    Ok(layers.iter().flat_map(HashMap::keys).filter_map(setting).collect())
}

fn config(values: &HashMap<String, String>) -> PyResult<Config> {
    let mut config = Config::default();
    for (name, value) in values {
        config.set(name, value).map_err(raise)?;
    }
    Ok(config)
}

#[pyclass(frozen, module = "rimeid._core")]
pub struct Settings(pub Config);

#[pymethods]
impl Settings {
    #[new]
    fn new(values: HashMap<String, String>) -> PyResult<Self> {
        let config = config(&values)?;
        config.layout().map_err(raise)?;
        Ok(Self(config))
    }

    /// The layout's definition, with its epoch.
    fn layout(&self) -> PyResult<String> {
        Ok(self.0.layout().map_err(raise)?.to_string())
    }

    fn open_generator(&self) -> PyResult<Task> {
        let config = self.0.clone();
        if config.get("store").or(config.get("node")).is_none() {
            return Err(no_store("IDs need a store, in which each process leases a node"));
        }
        Ok(Task::new(move |_| {
            let source = Arc::new(Source::Ids(config.builder()?.on_event(log).build()?));
            exit::remember(&source);
            Ok(Arc::new(Handle(source)))
        }))
    }

    fn open_store(&self) -> PyResult<Store> {
        if self.0.get("store").is_none() {
            return Err(no_store("a segment needs a store, which keeps its counter"));
        }
        self.0.store().map(Store).map_err(raise)
    }
}

/// The folder that this shows is the command's state folder, which may have the user's counters.
fn no_store(need: &str) -> PyErr {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir).map(|it| it.join("rimeid"));
    let folder = match (folder, dirs::home_dir()) {
        (Some(folder), Some(home)) if cfg!(unix) => {
            folder.strip_prefix(home).map_or(folder.clone(), |rest| Path::new("~").join(rest))
        }
        (folder, _) => folder.unwrap_or_else(|| "/PATH".into()),
    };
    let url = format!("file:{}", folder.display());
    let message = format_args!(
        "{need}, and none is set. Set RIMEID_STORE, or call one of these first:\n    \
         rimeid.configure(store={url:?})  # on one machine\n    \
         rimeid.configure(store=\"postgres://HOST/DATABASE\")  # on several machines or containers"
    );
    raise(Error::new(ErrorKind::InvalidConfig, message))
}

#[pyclass(frozen, module = "rimeid._core")]
pub struct Store(rimeid::Store);

#[pymethods]
impl Store {
    fn open_segment(
        &self,
        key: String,
        create: Option<u64>,
        min_step: Option<u64>,
        max_step: Option<u64>,
    ) -> Task {
        let mut builder = Segment::builder(&self.0, key).on_event(log);
        builder = create.into_iter().fold(builder, |builder, start| builder.create(start));
        builder = min_step.into_iter().fold(builder, |builder, step| builder.min_step(step));
        builder = max_step.into_iter().fold(builder, |builder, step| builder.max_step(step));
        Task::new(|_| Ok(Arc::new(Handle(Arc::new(Source::Values(builder.build()?))))))
    }
}
