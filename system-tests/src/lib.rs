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
    choosing "docs/choosing.md"
    clocks "docs/clocks.md"
    integrations "docs/integrations.md"
    migrating "docs/migrating.md"
    recipes "docs/recipes.md"
    stores "docs/stores.md"
}
