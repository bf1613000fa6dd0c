//! Records as Lease objects in one Kubernetes namespace.
//!
//! Kubernetes calls its `resourceVersion` opaque, and keeps it at a write that changes nothing. So a
//! record has a version of its own, and a write reads the object first and then replaces exactly that.

mod api;
mod object;

use std::time::{Duration, SystemTime};

use k8s_openapi::{List, api::coordination::v1::Lease as Object};
use serde_json::{Value, json};
use url::form_urlencoded;

use self::{api::Api, object::Stored};
use super::{
    Finding, Store, StoreOptions,
    backend::{Backend, Record},
    io::failed,
    warnings::Warnings,
};
use crate::{sys::random, value::error::Error};

const PAGE: u32 = 500;
const VERBS: [&str; 4] = ["get", "list", "create", "update"];

struct Kubernetes {
    api: Api,
    /// The Kubernetes namespace. Everywhere else in this module, a namespace is one of rimeid's.
    home: String,
    /// The path of its Lease objects.
    path: String,
}

/// `address` is the URL after `k8s://`.
pub(super) fn open(options: &StoreOptions, address: &str) -> Result<Store, Error> {
    let expected = || {
        Error::config(
            "expected k8s://NAMESPACE, with lower-case letters, digits and - in the namespace, and no \
             parameters but kubeconfig and context",
        )
    };
    let (home, query) = address.split_once('?').unwrap_or((address, ""));
    let home = home.trim_end().trim_end_matches('/');
    if home.is_empty() || !home.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    {
        return Err(expected());
    }
    let mut kubeconfig = None;
    let mut context = None;
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "kubeconfig" => kubeconfig = Some(value.into_owned().into()),
            "context" => context = Some(value.into_owned()),
            _ => return Err(expected()),
        }
    }
    let backend = Kubernetes {
        api: Api::new(kubeconfig, context, options.timeout)?,
        home: home.to_owned(),
        path: format!("/apis/coordination.k8s.io/v1/namespaces/{home}/leases"),
    };
    Ok(options.server(backend, format!("k8s://{home}"), Warnings::default()))
}

impl Kubernetes {
    fn fetch(&self, namespace: &str, key: &str) -> Result<Option<(Object, Record)>, Error> {
        let name = object::name(namespace, key);
        let reply = self.api.send("GET", &format!("{}/{name}", self.path), &[])?;
        if reply.status == 404 {
            return Ok(None);
        }
        let object = reply.read("get")?;
        let stored = object::read(&object)?;
        if (&*stored.namespace, &*stored.key) != (namespace, key) {
            return Err(Error::config(format_args!(
                "the Lease {name:?} holds another key; rename one"
            )));
        }
        Ok(Some((object, stored.record)))
    }

    /// The records whose `label` is that of this name. Another name may have the same.
    fn select(&self, label: &str, name: &str) -> Result<Vec<Stored>, Error> {
        let mut all = Vec::new();
        let mut next_page = String::new();
        loop {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.append_pair("labelSelector", &format!("{label}={}", object::label(name)));
            query.append_pair("limit", &PAGE.to_string()).append_pair("continue", &next_page);
            let path = format!("{}?{}", self.path, query.finish());
            let page: List<Object> = self.api.send("GET", &path, &[])?.read("list")?;
            all.extend(
                page.items.iter().map(object::read_or_blank).collect::<Result<Vec<_>, _>>()?,
            );
            next_page = page.metadata.continue_.unwrap_or_default();
            if next_page.is_empty() {
                return Ok(all);
            }
        }
    }

    fn create(&self, namespace: &str, key: &str, value: &str) -> Result<Option<u64>, Error> {
        // If the object is deleted and made again, its old versions should not come back.
        let mut object = Object::default();
        let version = random::next() >> 16;
        object::write(&mut object, namespace, key, &Record { version, value: value.to_owned() });
        match self.api.send("POST", &self.path, &serde_json::to_vec(&object).map_err(failed)?)? {
            reply if reply.status == 409 => Ok(None),
            reply => reply.read("create").map(|_: Object| Some(version)),
        }
    }

    fn update(
        &self,
        namespace: &str,
        key: &str,
        expected: &Record,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let Some((mut object, old)) =
            self.fetch(namespace, key)?.filter(|(_, old)| old == expected)
        else {
            return Ok(None);
        };
        // The object keeps its `resourceVersion` and its `uid`. Without the `uid`, this would bring
        // back an object that has been deleted meanwhile.
        let version = old.version.wrapping_add(1);
        object::write(&mut object, namespace, key, &Record { version, value: value.to_owned() });
        let path = format!("{}/{}", self.path, object::name(namespace, key));
        match self.api.send("PUT", &path, &serde_json::to_vec(&object).map_err(failed)?)? {
            reply if matches!(reply.status, 404 | 409) => Ok(None),
            reply => reply.read("update").map(|_: Object| Some(version)),
        }
    }

    fn check_durability(&self) -> Result<Finding, Error> {
        let version: Value = self.api.send("GET", "/version", &[])?.read("the version")?;
        Ok(match version["gitVersion"].as_str().is_some_and(|it| it.contains("k3s")) {
            true => Finding::warning(
                "durability",
                "k3s keeps its objects in SQLite by default, which can lose writes in a power cut; \
                 run it on etcd, or use another store",
            ),
            false => Finding::ok(
                "durability",
                "etcd loses no write, unless it is restored; never delete rimeid's Lease objects",
            ),
        })
    }

    fn is_allowed(&self, verb: &str) -> Result<bool, Error> {
        let resource = json!({ "group": "coordination.k8s.io", "resource": "leases", "namespace": self.home, "verb": verb });
        let review = json!({ "spec": { "resourceAttributes": resource } }).to_string();
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review: Value =
            self.api.send("POST", path, review.as_bytes())?.read("an access review")?;
        Ok(review["status"]["allowed"] == true)
    }
}

impl Backend for Kubernetes {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.fetch(namespace, key)?.map(|(_, record)| record))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let found = self.select(object::NAMESPACE, namespace)?.into_iter();
        Ok(found.filter(|it| it.namespace == namespace).map(|it| (it.key, it.record)).collect())
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        match expected {
            Some(expected) => self.update(namespace, key, expected, value),
            None => self.create(namespace, key, value),
        }
    }

    /// The server shows whole seconds. Within that second, this host's own time is the best guess.
    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let date = self.api.send("GET", "/version", &[])?.date;
        Ok(date.map(|date| SystemTime::now().clamp(date, date + Duration::from_secs(1))))
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let found = self.select(object::KEY, key)?.into_iter().filter(|it| it.key == key);
        Ok(Some(found.map(|it| (it.namespace, it.record)).collect()))
    }

    fn check_server(&self, _is_fenced: bool) -> Result<Vec<Finding>, Error> {
        let mut missing = Vec::new();
        for verb in VERBS {
            if !self.is_allowed(verb)? {
                missing.push(verb);
            }
        }
        let privileges = match missing.join(", ") {
            verbs if verbs.is_empty() => {
                Finding::ok("privileges", "leases can be read and written")
            }
            verbs => Finding::danger(
                "privileges",
                format_args!("the Role in {:?} needs these verbs on leases: {verbs}", self.home),
            ),
        };
        Ok(vec![self.check_durability()?, privileges])
    }
}
