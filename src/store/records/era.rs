//! The store's era, which changes whenever any sign says that writes may have been lost.
//!
//! A fence record has room for the incarnation's name only. The era's record has all of the other
//! signs too, and there is one for the whole store.

use super::{
    address::{Address, Kind, STORE_WIDE},
    fence::LAG_MS,
    sighting::Sighting,
};
use crate::store::{
    codec::{Codec, Fields, checksum},
    incarnation::Incarnation,
};

#[derive(Clone)]
pub(crate) struct Era {
    /// It differs from that of every other era.
    pub(crate) id: u64,
    /// The store's time when the era was first noticed, which is after any loss.
    pub(crate) began_ms: u64,
    /// If not, this is the store's first use, as far as anyone can tell.
    pub(crate) follows_loss: bool,
    pub(in crate::store) signs: String,
    pub(in crate::store) name: String,
    /// It has a record of its own, which an earlier release does not write.
    pub(in crate::store) sighting: Option<Sighting>,
}

impl Era {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "era")
    }

    pub(crate) fn new(incarnation: Incarnation, now_ms: u64, follows_loss: bool) -> Self {
        let Incarnation { name, signs, started_ms, origin, .. } = incarnation;
        // The server's clock may have been set back since.
        let began_ms = now_ms.max(started_ms).max(origin.created_ms);
        let id = checksum(&format!("{began_ms} {follows_loss} {signs} {name}"));
        Self { id, began_ms, follows_loss, signs, name, sighting: None }
    }

    /// Whether a store with this incarnation is still in this era.
    pub(crate) fn includes(&self, now: &Incarnation) -> bool {
        let seen = self.sighting.as_ref();
        let has_kept_its_writes = match seen.filter(|it| !it.run.is_empty() && it.run == now.run) {
            Some(_) => after_first(&now.signs).starts_with(after_first(&self.signs)),
            None => now.signs.starts_with(&self.signs) && now.started_ms <= self.began_ms,
        };
        now.has_name(&self.name)
            && has_kept_its_writes
            && seen.is_none_or(|it| it.view == now.view)
            && !self.is_older_than_table(now)
    }

    /// Whether this era's record has come to the server in a dump, as far as the server shows.
    pub(in crate::store) fn was_restored(&self, now: &Incarnation) -> bool {
        let is_related = match &now.origin.lineage {
            Some(lineage) if !self.name.starts_with(lineage) => return true,
            Some(_) => true,
            // A replica has a table of its own, which it may have got from a dump.
            None => now.has_name(&self.name),
        };
        let [ours, theirs] =
            [&self.signs, &now.signs].map(|it| Vec::from_iter(it.split_terminator(',')));
        let is_another_table = ours.len() == theirs.len() && ours.last() != theirs.last();
        // A member that has joined since has got its table from the others.
        let is_created_anew = self.is_older_than_table(now) && now.started_ms <= self.began_ms;
        let table = &now.origin.table;
        let is_replaced =
            |it: &Sighting| !table.is_empty() && !it.table.is_empty() && it.table != *table;
        let is_loaded = now.origin.is_loaded || self.sighting.as_ref().is_some_and(is_replaced);
        is_related && (is_loaded && is_another_table || is_created_anew)
    }

    /// Whether the sighting on record is that of this incarnation, if one is needed.
    pub(in crate::store) fn has_sighting_of(&self, now: &Incarnation) -> bool {
        let is_same = |it: &Sighting| (&it.run, &it.view) == (&now.run, &now.view);
        !now.needs_sighting() || self.sighting.as_ref().is_some_and(is_same)
    }

    fn is_older_than_table(&self, now: &Incarnation) -> bool {
        // A store's first era has begun by the time its table is created.
        let unseen_ms = self.began_ms.saturating_add(LAG_MS);
        now.origin.created_ms > self.sighting.as_ref().map_or(unseen_ms, |it| it.seen_ms)
    }
}

fn after_first(signs: &str) -> &str {
    signs.split_once(',').map_or("", |(_, rest)| rest)
}

impl Codec for Era {
    const KIND: &str = "era";

    fn body(&self) -> String {
        let Self { id, began_ms: began, follows_loss: loss, signs, name, .. } = self;
        let signs = signs.replace(' ', "%20");
        format!("id={id} began={began} loss={loss} signs={signs} incarnation={name}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            id: body.next("id")?,
            began_ms: body.next("began")?,
            follows_loss: body.next("loss")?,
            signs: body.next::<String>("signs")?.replace("%20", " "),
            name: body.last("incarnation")?.to_owned(),
            sighting: None,
        })
    }
}

impl Kind for Era {}
