//! A store of your own: rimeid's records in etcd, through its JSON gateway, with no TLS or log-in.
//!
//! A record's version is its key's `mod_revision`. `tests/conformance.rs` tests it.

use std::{fmt::Display, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use rimeid::{
    Error, ErrorKind, Store,
    store::{Backend, Record, StoreOptions},
};
use serde_json::{Value, json};
use ureq::Agent;

const TIMEOUT: Duration = Duration::from_secs(5);

/// The store at a URL such as `http://127.0.0.1:2379`.
pub fn open(url: &str) -> Store {
    let agent = Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None).build().into();
    let etcd = Etcd { url: url.to_owned(), agent };
    StoreOptions::new().timeout(TIMEOUT).custom_labelled(format!("etcd at {url}"), etcd)
}

struct Etcd {
    url: String,
    agent: Agent,
}

impl Etcd {
    fn call(&self, method: &str, request: Value) -> Result<Value, Error> {
        let reply = self.agent.post(format!("{}/v3/kv/{method}", self.url)).send_json(request);
        reply.and_then(|mut reply| reply.body_mut().read_json()).map_err(failed)
    }

    /// The records that a request finds, each with its key.
    fn range(&self, request: Value) -> Result<Vec<(String, Record)>, Error> {
        let read = |pair: &Value| {
            // etcd leaves out a field that is empty.
            let text = |name| {
                String::from_utf8(BASE64.decode(pair[name].as_str().unwrap_or("")).ok()?).ok()
            };
            let record = Record { version: number(&pair["mod_revision"])?, value: text("value")? };
            Some((text("key")?.split_once('\0')?.1.to_owned(), record))
        };
        let reply = self.call("range", request)?;
        let pairs = reply["kvs"].as_array().into_iter().flatten();
        pairs.map(|pair| read(pair).ok_or_else(|| failed("a record cannot be read"))).collect()
    }
}

impl Backend for Etcd {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.range(json!({ "key": path(namespace, key) }))?.pop().map(|(_, record)| record))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let end = BASE64.encode(format!("rimeid/{namespace}\x01"));
        self.range(json!({ "key": path(namespace, ""), "range_end": end }))
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        // To etcd, the revision 0 means that there is no key.
        let revision = match expected.map(|old| i64::try_from(old.version)) {
            None => 0,
            Some(Ok(revision @ 1..)) => revision,
            Some(_) => return Ok(None),
        };
        let key = path(namespace, key);
        let mut tests =
            vec![json!({ "key": key, "target": "MOD", "mod_revision": revision.to_string() })];
        let has_value = |old: &Record| json!({ "key": key, "target": "VALUE", "value": BASE64.encode(&old.value) });
        tests.extend(expected.map(has_value));
        let put = json!({ "request_put": { "key": key, "value": BASE64.encode(value) } });
        let reply = self.call("txn", json!({ "compare": tests, "success": [put] }))?;
        let version =
            number(&reply["header"]["revision"]).ok_or_else(|| failed("no revision came back"))?;
        Ok((reply["succeeded"] == true).then_some(version))
    }
}

/// A name has no control character, so a zero byte can stand between two.
fn path(namespace: &str, key: &str) -> String {
    BASE64.encode(format!("rimeid/{namespace}\0{key}"))
}

fn number(value: &Value) -> Option<u64> {
    value.as_str()?.parse().ok()
}

fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Store, cause)
}
