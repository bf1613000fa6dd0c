//! One file for each third-party crate.
//!
//! An integration for IDs is a macro, which serves `Id` here and the user's types in `define_id!`.
//! With its feature off, its name stands for a macro that does nothing. So it is this crate's
//! features that decide, never the caller's.

#[cfg(feature = "diesel")]
mod diesel;
#[cfg(feature = "schemars")]
mod schemars;
#[cfg(feature = "serde")]
pub(crate) mod serde;
#[cfg(feature = "sqlx-0_9")]
mod sqlx;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "utoipa")]
mod utoipa;

#[doc(hidden)]
#[macro_export]
macro_rules! __nothing {
    ($($ignored:tt)*) => {};
}

/// What the macros expand to. It is not part of the API.
pub mod private {
    #[cfg(not(feature = "diesel"))]
    pub use crate::__nothing as with_diesel;
    #[cfg(not(feature = "schemars"))]
    pub use crate::__nothing as with_schemars;
    #[cfg(not(feature = "serde"))]
    pub use crate::__nothing as with_serde;
    #[cfg(not(feature = "sqlx-0_9"))]
    pub use crate::__nothing as with_sqlx;
    #[cfg(not(feature = "utoipa"))]
    pub use crate::__nothing as with_utoipa;
    #[cfg(feature = "serde")]
    pub use {
        super::serde::{deserialize, serialize},
        crate::__with_serde as with_serde,
        ::serde,
    };
    #[cfg(feature = "diesel")]
    pub use {crate::__with_diesel as with_diesel, ::diesel};
    #[cfg(feature = "schemars")]
    pub use {crate::__with_schemars as with_schemars, ::schemars};
    #[cfg(feature = "sqlx-0_9")]
    pub use {crate::__with_sqlx as with_sqlx, ::sqlx};
    #[cfg(feature = "utoipa")]
    pub use {crate::__with_utoipa as with_utoipa, ::utoipa};

    /// The calling crate may be `no_std`.
    #[cfg(feature = "std")]
    pub use std::borrow::Cow;

    /// How a schema describes an ID.
    pub const DESCRIPTION: &str = "A 64-bit ID, as a string of decimal digits";
    /// The strings that may be IDs.
    pub const PATTERN: &str = "^[0-9]{1,20}$";
    /// An ID for a schema to show.
    pub const EXAMPLE: &str = "738529527931269425";
}
