//! What a lease reads before and after each write. A SQL store answers each in one round trip.

use std::time::SystemTime;

use super::{
    backend::{Backend, Private, Record, Together},
    handle::Store,
    incarnation::Incarnation,
};
use crate::value::error::Error;

/// Each record has an error in its place if the store cannot even give its text.
pub(crate) struct Glance<const N: usize> {
    pub(crate) incarnation: Option<Incarnation>,
    pub(crate) records: [Result<Option<Record>, Error>; N],
    pub(crate) now: Option<SystemTime>,
}

impl Store {
    /// The incarnation, the records if there is one, and then the store's clock.
    pub(crate) fn glance_before<const N: usize>(
        &self,
        keys: [(&str, &str); N],
    ) -> Result<Glance<N>, Error> {
        if let Some(glance) = self.glance_at_once(keys)? {
            return Ok(glance);
        }
        let incarnation = self.incarnation()?;
        let records = match incarnation {
            Some(_) => self.get_each(keys)?,
            None => [const { Ok(None) }; N],
        };
        Ok(Glance { incarnation, records, now: self.now()? })
    }

    /// The records, and then the incarnation.
    pub(crate) fn glance_after<const N: usize>(
        &self,
        keys: [(&str, &str); N],
    ) -> Result<Glance<N>, Error> {
        if let Some(glance) = self.glance_at_once(keys)? {
            return Ok(glance);
        }
        Ok(Glance { records: self.get_each(keys)?, incarnation: self.incarnation()?, now: None })
    }

    fn glance_at_once<const N: usize>(
        &self,
        keys: [(&str, &str); N],
    ) -> Result<Option<Glance<N>>, Error> {
        let together = self.call(&[], |backend| backend.read_together(&keys, Private))?;
        Ok(together.map(|Together { rows, incarnation, now }| {
            let find =
                |names| rows.iter().find(|(namespace, key, _)| (&**namespace, &**key) == names);
            let records =
                keys.map(|names| find(names).map(|(.., record)| record.clone()).transpose());
            Glance { incarnation, records, now: Some(now) }
        }))
    }

    fn get_each<const N: usize>(
        &self,
        keys: [(&str, &str); N],
    ) -> Result<[Result<Option<Record>, Error>; N], Error> {
        let mut records = [const { Ok(None) }; N];
        for (record, (namespace, key)) in records.iter_mut().zip(keys) {
            *record = Record::or_damage(self.get(namespace, key))?;
        }
        Ok(records)
    }
}
