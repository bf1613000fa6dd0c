//! What every type from `define_id!` has.

/// The type, and all of it that does not depend on its text.
#[doc(hidden)]
#[macro_export]
macro_rules! __id_type {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $form:expr) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        $visibility struct $name($crate::Id);

        #[allow(dead_code)]
        impl $name {
            /// Wraps a number.
            pub const fn new(value: u64) -> Self {
                Self($crate::Id::new(value))
            }

            /// The number.
            pub const fn get(self) -> u64 {
                self.0.get()
            }

            /// Big-endian bytes, which sort like the number.
            pub const fn to_be_bytes(self) -> [u8; 8] {
                self.0.to_be_bytes()
            }

            /// The reverse of `to_be_bytes`.
            pub const fn from_be_bytes(bytes: [u8; 8]) -> Self {
                Self($crate::Id::from_be_bytes(bytes))
            }
        }

        const _: () = {
            use ::core::{convert::{From, TryFrom}, fmt, result::Result};

            impl fmt::Debug for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    let mut tuple = f.debug_tuple(::core::stringify!($name));
                    match $form.is_opaque() {
                        true => tuple.field(&::core::format_args!("{self}")).finish(),
                        false => tuple.field(&self.get()).finish(),
                    }
                }
            }

            impl From<$crate::Id> for $name {
                fn from(id: $crate::Id) -> Self {
                    Self(id)
                }
            }

            impl From<$name> for $crate::Id {
                fn from(id: $name) -> Self {
                    id.0
                }
            }

            impl From<u64> for $name {
                fn from(value: u64) -> Self {
                    Self::new(value)
                }
            }

            impl From<$name> for u64 {
                fn from(id: $name) -> Self {
                    id.get()
                }
            }

            impl TryFrom<i64> for $name {
                type Error = $crate::ValueError;

                fn try_from(value: i64) -> Result<Self, $crate::ValueError> {
                    $crate::Id::try_from(value).map(Self)
                }
            }

            impl TryFrom<$name> for i64 {
                type Error = $crate::ValueError;

                fn try_from(id: $name) -> Result<Self, $crate::ValueError> {
                    Self::try_from(id.0)
                }
            }
        };

        $crate::__private::with_diesel!($name);
        $crate::__private::with_postgres_types!($name);
        $crate::__private::with_schemars!($name, $form);
        $crate::__private::with_sea_orm!($name);
        $crate::__private::with_sqlx!($name);
        $crate::__private::with_sqlx_arrays!($name);
        $crate::__private::with_utoipa!($name, $form);
    };
}
