//! A record as a Lease object. Its annotations hold the record, and the rest is for finding and
//! reading it.

use k8s_openapi::{
    api::coordination::v1::{Lease as Object, LeaseSpec},
    jiff::Timestamp,
};

use crate::{
    store::{
        backend::Record,
        codec::{checksum, damaged},
        records::{Address, Lease},
    },
    value::error::Error,
};

pub(super) const NAMESPACE: &str = "rimeid/namespace";
pub(super) const KEY: &str = "rimeid/key";
const VERSION: &str = "rimeid/version";
const VALUE: &str = "rimeid/value";
const MAX_PART: usize = 60;

/// `rimeid.NAMESPACE.KEY`, if those are fit for an object's name. If not, they are spelt as nearly as
/// can be, and a hash follows.
pub(super) fn name(namespace: &str, key: &str) -> String {
    let [plain_namespace, plain_key] = [namespace, key].map(|name| {
        let spell = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let spelt: String = name.chars().take(MAX_PART).map(spell).collect();
        Some(spelt.trim_matches('-')).filter(|it| !it.is_empty()).unwrap_or("x").to_owned()
    });
    if (&*plain_namespace, &*plain_key) == (namespace, key) {
        return format!("rimeid.{namespace}.{key}");
    }
    format!("rimeid.{plain_namespace}.{plain_key}.{}", label(&format!("{namespace}\n{key}")))
}

/// A label's value for any name.
pub(super) fn label(name: &str) -> String {
    format!("{:016x}", checksum(name))
}

pub(super) struct Stored {
    pub(super) namespace: String,
    pub(super) key: String,
    pub(super) record: Record,
}

/// An object that is not what its name says is damaged, and so is never taken for a missing one.
pub(super) fn read(object: &Object) -> Result<Stored, Error> {
    let own_name = object.metadata.name.as_deref().unwrap_or_default();
    let get = |annotation| object.metadata.annotations.as_ref()?.get(annotation).cloned();
    let stored = || {
        let record = Record { version: get(VERSION)?.parse().ok()?, value: get(VALUE)? };
        Some(Stored { namespace: get(NAMESPACE)?, key: get(KEY)?, record })
    };
    let stored = stored().filter(|stored| name(&stored.namespace, &stored.key) == own_name);
    stored.ok_or_else(|| damaged(format_args!("the Lease {own_name:?}")))
}

/// For a list: a damaged object gives a blank record, as long as it shows whose it is.
pub(super) fn read_or_blank(object: &Object) -> Result<Stored, Error> {
    read(object).or_else(|error| {
        let own_name = object.metadata.name.as_deref().unwrap_or_default();
        let get = |annotation| object.metadata.annotations.as_ref()?.get(annotation).cloned();
        let plain = own_name.strip_prefix("rimeid.").and_then(|rest| rest.split_once('.'));
        let plain = plain.map(|(namespace, key)| (namespace.to_owned(), key.to_owned()));
        let mut candidates = get(NAMESPACE).zip(get(KEY)).into_iter().chain(plain);
        match candidates.find(|(namespace, key)| name(namespace, key) == own_name) {
            Some((namespace, key)) => {
                Ok(Stored { namespace, key, record: Record::or_blank(Err(error))? })
            }
            None => Err(error),
        }
    })
}

/// Puts the record into the object, and leaves what others have added to it.
pub(super) fn write(object: &mut Object, namespace: &str, key: &str, record: &Record) {
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    let metadata = &mut object.metadata;
    let version = record.version.to_string();
    metadata.name = Some(name(namespace, key));
    let labels = [
        ("app.kubernetes.io/managed-by", "rimeid"),
        (NAMESPACE, &label(namespace)),
        (KEY, &label(key)),
    ];
    metadata.labels.get_or_insert_default().extend(labels.map(owned));
    let annotations =
        [(NAMESPACE, namespace), (KEY, key), (VERSION, &version), (VALUE, &record.value)];
    metadata.annotations.get_or_insert_default().extend(annotations.map(owned));

    // This is the column that `kubectl get leases` shows. Nothing reads it back.
    let held =
        Address::<Lease>::new(namespace, key).open(record).ok().filter(|lease| !lease.released);
    let holder_identity = held.map(|Lease { host, pid, until_unix_ms, .. }| {
        let until = Timestamp::from_second((until_unix_ms / 1000).cast_signed());
        format!("{host} (pid {pid}) until {}", until.unwrap_or(Timestamp::MAX))
    });
    object.spec = Some(LeaseSpec { holder_identity, ..LeaseSpec::default() });
}
