//! All of a store's records that bear on nodes, as one plain value.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    backend::{Backend, Private, Record, Row},
    handle::Store,
    names,
    records::{
        Address, FenceRecord, Kind, Lease, OwnerRecord, QuietRecord, SparesRecord, Stored,
        TermsRecord, spares,
    },
};
use crate::value::{error::Error, layout::shape::Shape};

/// A record, or the error that says that it is damaged.
pub(crate) type Entry<T> = Result<Stored<T>, Error>;

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) namespaces: BTreeMap<String, Book>,
    /// By their keys.
    pub(crate) owners: BTreeMap<String, Entry<OwnerRecord>>,
    /// By the namespaces that they guard.
    pub(crate) fences: BTreeMap<String, Entry<FenceRecord>>,
    /// The leases of the spares, by the namespaces that they are stored in.
    pub(crate) spares: BTreeMap<String, BTreeMap<u64, Entry<Lease>>>,
    /// It is left out if the fence is off.
    pub(crate) quiet: Option<Entry<QuietRecord>>,
}

/// The records in one namespace.
#[derive(Default)]
pub(crate) struct Book {
    pub(crate) terms: Option<Entry<TermsRecord>>,
    pub(crate) leases: BTreeMap<u64, Entry<Lease>>,
}

/// Which records are needed. A snapshot may have more.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Those of one namespace.
    Alone(&'a str),
    /// Also the other namespaces' fences and terms, which a new quiet period depends on.
    WithFences(&'a str),
    /// Also the nodes of its rivals: the namespaces that can make the same IDs as this shape.
    WithRivals(&'a str, &'a Shape),
    /// The rivals' nodes, and nothing else.
    OnlyRivals(&'a str, &'a Shape),
    Everything,
}

impl Book {
    /// The terms, unless they are lost or damaged.
    pub(crate) fn known_terms(&self) -> Option<&TermsRecord> {
        Some(&self.terms.as_ref()?.as_ref().ok()?.value)
    }

    /// The leases that are not damaged, in order of node.
    pub(crate) fn known_leases(&self) -> impl Iterator<Item = &Stored<Lease>> {
        self.leases.values().flatten()
    }
}

impl Snapshot {
    pub(crate) fn read(store: &Store, scope: Scope<'_>) -> Result<Self, Error> {
        let mut snapshot = Self::default();
        let needs_quiet = store.is_fence_on() && !matches!(scope, Scope::OnlyRivals(..));
        if let Scope::Alone(ours) = scope {
            snapshot.list(store, ours)?;
            snapshot.get(store, &FenceRecord::at(ours))?;
        } else if let Scope::WithFences(ours) = scope {
            snapshot.list(store, ours)?;
            snapshot.list(store, FenceRecord::NAMESPACE)?;
            if snapshot.fences.keys().any(|name| name != ours) {
                snapshot.find_terms(store)?;
            }
        } else if let Some(rows) = store.call(&[], |backend| backend.list_nodes(Private))? {
            rows.into_iter().for_each(|row| snapshot.add(row));
            snapshot.quiet.take_if(|_| !needs_quiet);
            return Ok(snapshot.without_strangers(scope));
        } else {
            if needs_quiet {
                snapshot.list(store, FenceRecord::NAMESPACE)?;
            }
            snapshot.list_nodes_one_by_one(store, scope)?;
        }
        if needs_quiet {
            snapshot.get(store, &QuietRecord::at())?;
        }
        if let Scope::Alone(ours) | Scope::WithFences(ours) | Scope::WithRivals(ours, _) = scope {
            let has_spares = |book: &Book| book.known_leases().any(|it| it.value.is_spare());
            if snapshot.namespaces.get(ours).is_some_and(has_spares) {
                snapshot.list(store, &SparesRecord::namespace(ours))?;
            }
        }
        Ok(snapshot)
    }

    /// Files a record under its kind. One that does not bear on nodes is dropped.
    pub(crate) fn add(&mut self, (namespace, key, record): Row) {
        fn entry<T: Kind>(namespace: &str, key: &str, record: Result<Record, Error>) -> Entry<T> {
            Address::new(namespace, key).stored(record?)
        }
        if namespace == OwnerRecord::NAMESPACE {
            self.owners.insert(key.clone(), entry(&namespace, &key, record));
        } else if namespace == FenceRecord::NAMESPACE {
            self.fences.insert(key.clone(), entry(&namespace, &key, record));
        } else if (&*namespace, &*key) == QuietRecord::at().names() {
            self.quiet = Some(entry(&namespace, &key, record));
        } else if namespace.starts_with(spares::PREFIX) {
            if let Ok(node) = key.parse() {
                let lease = entry(&namespace, &key, record);
                self.spares.entry(namespace).or_default().insert(node, lease);
            }
        } else if !namespace.starts_with('_') && names::check("namespace", &namespace).is_ok() {
            let book = self.namespaces.entry(namespace.clone()).or_default();
            if key == TermsRecord::KEY {
                book.terms = Some(entry(&namespace, &key, record));
            } else if let Ok(node) = key.parse() {
                // A folder may list a file twice if it is replaced meanwhile. Keeping the older copy
                // is safe: it is a stale read, and a write that rests on it fails.
                book.leases.entry(node).or_insert_with(|| entry(&namespace, &key, record));
            }
        }
    }

    fn list_nodes_one_by_one(&mut self, store: &Store, scope: Scope<'_>) -> Result<(), Error> {
        // The owners are read first, so that the terms are no older than they are.
        self.list(store, OwnerRecord::NAMESPACE)?;
        self.find_terms(store)?;
        for name in self.names(scope) {
            // A back end that cannot list its namespaces has given no terms above.
            let terms = self.namespaces.entry(name.clone()).or_default().known_terms();
            let is_needed = match scope {
                Scope::WithRivals(ours, _) if name == ours => true,
                Scope::OnlyRivals(ours, _) if name == ours => false,
                Scope::WithRivals(_, shape) | Scope::OnlyRivals(_, shape) => {
                    terms.is_none_or(|it| shape.bits_that_separate(&it.layout.shape).is_some())
                }
                Scope::Alone(_) | Scope::WithFences(_) | Scope::Everything => true,
            };
            if is_needed {
                self.list(store, &name)?;
            }
        }
        Ok(())
    }

    fn find_terms(&mut self, store: &Store) -> Result<(), Error> {
        for (namespace, record) in store.find_in_all(TermsRecord::KEY)?.unwrap_or_default() {
            self.add((namespace, TermsRecord::KEY.to_owned(), Ok(record)));
        }
        Ok(())
    }

    /// The namespaces that have terms, or that another record or the scope names.
    fn names(&self, scope: Scope<'_>) -> BTreeSet<String> {
        let with_terms = self.namespaces.iter().filter(|(_, book)| book.terms.is_some());
        let owners = self.owners.values().flatten().map(|it| &*it.value.namespace);
        let ours = if let Scope::WithRivals(ours, _) = scope { Some(ours) } else { None };
        let all = with_terms.map(|(name, _)| name).chain(self.fences.keys()).map(String::as_str);
        all.chain(owners).chain(ours).map(str::to_owned).collect()
    }

    /// Leaves out what a listing by namespace would not have found.
    fn without_strangers(mut self, scope: Scope<'_>) -> Self {
        let names = self.names(scope);
        self.namespaces.retain(|name, _| names.contains(name));
        self
    }

    fn list(&mut self, store: &Store, namespace: &str) -> Result<(), Error> {
        for (key, record) in store.list(namespace)? {
            self.add((namespace.to_owned(), key, Ok(record)));
        }
        Ok(())
    }

    fn get<T: Kind>(&mut self, store: &Store, at: &Address<T>) -> Result<(), Error> {
        if let Some(record) = Record::or_damage(store.read_raw(at))?.transpose() {
            self.add((at.namespace.clone(), at.key.clone(), record));
        }
        Ok(())
    }
}
