//! The manual's Rust examples, as doctests. This crate has every feature that they use.
//!
//! The READMEs' programs write to the home folder, so `.ci/package` runs those.

macro_rules! pages {
    ($($module:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $module {}
    )*};
}

pages! {
    application "docs/application.md"
    backfill "docs/backfill.md"
    choosing "docs/choosing.md"
    clocks "docs/clocks.md"
    custom_store "docs/custom-store.md"
    getting_started "docs/getting-started.md"
    integrations "docs/integrations.md"
    layouts "docs/layouts.md"
    leases "docs/leases.md"
    migrating "docs/migrating.md"
    operations "docs/operations.md"
    recipes "docs/recipes.md"
    segments "docs/segments.md"
    settings "docs/settings.md"
    sql_stores "docs/sql-stores.md"
    stores "docs/stores.md"
}

/// The last release's manual, which `.ci/compatibility` supplies.
#[cfg(all(doctest, released))]
#[doc = include_str!(env!("RIMEID_TEST_RELEASED_MANUAL"))]
mod released {}
