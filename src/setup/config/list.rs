//! The settings that there are, and what each one does.

use super::value::{Given, plain_name};
use crate::{
    generator::{Generator, clock::SystemClock},
    setup::Builder,
    store::{StoreOptions, names},
    value::{error::Error, layout::Layout},
};

type Apply<T> = fn(T, &Given) -> Result<T, Error>;

#[derive(Clone, Copy)]
pub(super) enum Effect {
    /// It depends on other settings, so `Config` applies it. This checks it as far as can be alone.
    Combined(fn(&Given) -> Result<(), Error>),
    Generator(Apply<Builder>),
    /// It needs a store, which code may also give to the builder.
    Lease(Apply<Builder>),
    /// It applies to the store at the URL in `store`, and to no other.
    Store(Apply<StoreOptions>),
}

const SETTINGS: [(&str, Effect); 21] = [
    ("layout", Effect::Combined(|_| Ok(()))),
    (
        "epoch",
        Effect::Combined(|it| it.explain(Layout::DEFAULT.with_epoch_text(&it.value)).map(drop)),
    ),
    ("node", Effect::Combined(|_| Ok(()))),
    ("store", Effect::Combined(|it| it.url().map(drop))),
    (
        "namespace",
        Effect::Lease(|ids, it| {
            it.explain(names::check("namespace", &it.value)).map(|()| ids.namespace(&it.value))
        }),
    ),
    ("nodes", Effect::Lease(|ids, it| Ok(ids.nodes(it.range()?)))),
    ("horizon", Effect::Lease(|ids, it| Ok(ids.horizon(it.duration()?)))),
    ("claim_timeout", Effect::Lease(|ids, it| Ok(ids.claim_timeout(it.duration()?)))),
    ("max_skew", Effect::Lease(|ids, it| Ok(ids.max_skew(it.duration()?)))),
    ("store_timeout", Effect::Store(|store, it| Ok(store.timeout(it.duration()?)))),
    ("no_setup", Effect::Store(|store, it| Ok(store.set_up(!it.switch()?)))),
    ("no_fence", Effect::Store(|store, it| Ok(store.fence(!it.switch()?)))),
    (
        "segment_table",
        Effect::Store(|store, it| {
            it.explain(names::check_table(&it.value)).map(|()| store.segment_table(&it.value))
        }),
    ),
    ("isolated", Effect::Generator(|ids, it| if_on(ids, it, Builder::isolated))),
    ("rollback", Effect::Generator(|ids, it| Ok(ids.rollback(it.rollback()?)))),
    ("borrow", Effect::Generator(|ids, it| Ok(ids.borrow(it.duration()?)))),
    ("spread", Effect::Generator(|ids, it| if_on(ids, it, Builder::spread))),
    ("spread_over", Effect::Generator(|ids, it| Ok(ids.spread_over(it.number()?)))),
    ("per_thread", Effect::Generator(|ids, it| if_on(ids, it, Builder::per_thread))),
    ("ticker", Effect::Generator(|ids, it| if_on(ids, it, Builder::ticker))),
    ("system_clock", Effect::Generator(|ids, it| if_on(ids, it, |ids| ids.clock(SystemClock)))),
];

fn if_on(ids: Builder, given: &Given, option: fn(Builder) -> Builder) -> Result<Builder, Error> {
    Ok(if given.switch()? { option(ids) } else { ids })
}

/// The setting's plain name and its effect, if there is such a setting.
pub(super) fn find(given: &Given) -> Result<(&'static str, Effect), Error> {
    let name = plain_name(&given.spelling);
    let found = SETTINGS.into_iter().find(|(known, _)| *known == name);
    found.ok_or_else(|| given.unknown(&SETTINGS.map(|(known, _)| known)))
}

impl Effect {
    /// Whether the value suits the setting.
    pub(super) fn check(self, given: &Given) -> Result<(), Error> {
        match self {
            Self::Combined(check) => check(given),
            Self::Generator(apply) | Self::Lease(apply) => {
                apply(Generator::builder(Layout::DEFAULT), given).map(drop)
            }
            Self::Store(apply) => apply(StoreOptions::new(), given).map(drop),
        }
    }
}
