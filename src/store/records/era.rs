//! The store's era, which changes whenever any sign says that writes may have been lost.
//!
//! A fence record has room for the incarnation's name only. The era's record has all of the other
//! signs too, and there is one for the whole store.

use super::address::{Address, Kind, STORE_WIDE};
use crate::store::codec::{Codec, Fields, checksum};

use crate::store::incarnation::Incarnation;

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
}

impl Era {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "era")
    }

    pub(crate) fn new(incarnation: Incarnation, began_ms: u64, follows_loss: bool) -> Self {
        let Incarnation { name, signs, .. } = incarnation;
        let id = checksum(&format!("{began_ms} {follows_loss} {signs} {name}"));
        Self { id, began_ms, follows_loss, signs, name }
    }

    /// Whether a store with this incarnation is still in this era.
    pub(crate) fn includes(&self, now: &Incarnation) -> bool {
        now.continues(&self.name, &self.signs) && now.started_ms <= self.began_ms
    }
}

impl Codec for Era {
    const KIND: &str = "era";

    fn body(&self) -> String {
        let Self { id, began_ms: began, follows_loss: loss, signs, name } = self;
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
        })
    }
}

impl Kind for Era {}
