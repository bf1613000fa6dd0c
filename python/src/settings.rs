//! Settings, and opening a generator or a segment with them.

use std::{collections::HashMap, env, sync::Arc};

use pyo3::prelude::*;
use rimeid::{Config, Error, ErrorKind, Segment};

use crate::{
    exit,
    hooks::{log, raise},
    source::Source,
    task::{Output, Task},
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

#[pyclass(frozen, module = "rimeid._core")]
pub struct Settings(pub Config);

#[pymethods]
impl Settings {
    #[new]
    fn new(values: HashMap<String, String>) -> PyResult<Self> {
        let mut config = Config::default();
        for (name, value) in values {
            config.set(&name, &value).map_err(raise)?;
        }
        config.layout().map_err(raise)?;
        Ok(Self(config))
    }

    fn open_generator(&self) -> Task {
        let mut config = self.0.clone();
        Task::new(move |_| {
            if config.get("store").or(config.get("node")).is_none() {
                use_state_folder(&mut config)?;
                use_namespace_of_layout(&mut config)?;
            }
            let source = Arc::new(Source::Ids(config.builder()?.on_event(log).build()?));
            exit::remember(&source);
            Ok(Output::Source(source))
        })
    }

    fn open_store(&self) -> PyResult<Store> {
        let mut config = self.0.clone();
        if config.get("store").is_none() {
            use_state_folder(&mut config).map_err(raise)?;
        }
        config.store().map(Store).map_err(raise)
    }
}

/// This and the namespace must be the same as those of `rimeid new`.
fn use_state_folder(config: &mut Config) -> Result<(), Error> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir);
    let url = folder.and_then(|it| Some(format!("file:{}", it.join("rimeid").to_str()?)));
    let missing = "there is no usable state folder; set XDG_STATE_HOME, or give a store";
    config.set("store", &url.ok_or(Error::new(ErrorKind::InvalidConfig, missing))?).map(drop)
}

fn use_namespace_of_layout(config: &mut Config) -> Result<(), Error> {
    match (config.get("namespace"), config.get("nodes")) {
        (Some(_), _) => Ok(()),
        // The range would be recorded for good, and every program without it refused.
        (None, Some(_)) => {
            Err(Error::new(ErrorKind::InvalidConfig, "nodes needs a store or a namespace"))
        }
        (None, None) => {
            let layout = config.layout()?.canonical().to_string();
            config.set("namespace", &layout.replace([':', '='], "-").replace(',', "_")).map(drop)
        }
    }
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
        Task::new(|_| Ok(Output::Source(Arc::new(Source::Values(builder.build()?)))))
    }
}
