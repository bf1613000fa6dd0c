//! One file for each third-party crate.
//!
//! An integration for IDs is a macro, which serves `Id` here and the user's types in `define_id!`.
//! With its feature off, its name stands for a macro that does nothing. So it is this crate's
//! features that decide, never the caller's.

#[cfg(feature = "diesel")]
mod diesel;
#[cfg(feature = "postgres-types-0_2")]
mod postgres_types;
#[cfg(feature = "schemars")]
mod schemars;
#[cfg(feature = "sea-orm")]
mod sea_orm;
#[cfg(feature = "serde")]
pub(crate) mod serde;
#[cfg(feature = "sqlx-core-0_9")]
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

#[doc(hidden)]
#[macro_export]
macro_rules! __everything {
    ($($kept:tt)*) => { $($kept)* };
}

/// What the macros expand to. It is not part of the API.
pub mod private {
    #[cfg(not(feature = "diesel"))]
    pub use crate::__nothing as with_diesel;
    #[cfg(feature = "diesel")]
    pub use {crate::__with_diesel as with_diesel, ::diesel};

    #[cfg(not(feature = "postgres-types-0_2"))]
    pub use crate::__nothing as with_postgres_types;
    #[cfg(feature = "postgres-types-0_2")]
    pub use {
        crate::__with_postgres_types as with_postgres_types, ::bytes::BytesMut, ::postgres_types,
    };

    #[cfg(not(feature = "schemars"))]
    pub use crate::__nothing as with_schemars;
    #[cfg(feature = "schemars")]
    pub use {crate::__with_schemars as with_schemars, ::schemars};

    #[cfg(not(feature = "sea-orm"))]
    pub use crate::__nothing as with_sea_orm;
    #[cfg(feature = "sea-orm")]
    pub use {
        super::sea_orm::{from_column, to_value},
        crate::__with_sea_orm as with_sea_orm,
        ::sea_orm,
    };

    #[cfg(not(feature = "serde"))]
    pub use crate::__nothing as with_serde;
    #[cfg(not(feature = "serde"))]
    pub use crate::__nothing as with_serde_as_text;
    #[cfg(feature = "serde")]
    pub use {
        super::serde::{deserialize, serialize, text::deserialize_text},
        crate::__with_serde as with_serde,
        crate::__with_serde_as_text as with_serde_as_text,
        ::serde,
    };

    #[cfg(not(feature = "sqlx-core-0_9"))]
    pub use crate::__nothing as with_sqlx;
    #[cfg(feature = "sqlx-core-0_9")]
    pub use {crate::__with_sqlx as with_sqlx, ::sqlx};

    #[cfg(not(feature = "sqlx-0_9"))]
    pub use crate::__nothing as with_sqlx_arrays;
    #[cfg(feature = "sqlx-0_9")]
    pub use crate::__with_sqlx_arrays as with_sqlx_arrays;

    #[cfg(not(feature = "utoipa"))]
    pub use crate::__nothing as with_utoipa;
    #[cfg(feature = "utoipa")]
    pub use {crate::__with_utoipa as with_utoipa, ::utoipa};

    #[cfg(not(feature = "std"))]
    pub use crate::__nothing as with_generate;
    #[cfg(feature = "std")]
    pub use crate::__with_generate as with_generate;

    #[cfg(feature = "tokio")]
    pub use crate::__everything as if_tokio;
    #[cfg(not(feature = "tokio"))]
    pub use crate::__nothing as if_tokio;

    #[cfg(not(feature = "jiff"))]
    pub use crate::__nothing as if_jiff;
    #[cfg(feature = "jiff")]
    pub use {crate::__everything as if_jiff, ::jiff::Timestamp};

    pub use crate::value::typed::form::{Digits, Form, NotOpaque, TEXT_LEN};

    /// The calling crate may be `no_std`.
    #[cfg(feature = "std")]
    pub use std::{borrow::Cow, string::String, vec::Vec};
    /// The error that database drivers take.
    #[cfg(feature = "std")]
    pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
}
