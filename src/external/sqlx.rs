//! sqlx: an ID is a `BIGINT` in every database, checked both ways.

use crate::value::id::Id;

#[doc(hidden)]
#[macro_export]
macro_rules! __with_sqlx {
    ($name:ident) => {
        const _: () = {
            use ::core::result::Result::{self, Ok};
            use $crate::__private::sqlx::{
                Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError,
            };

            impl<DB: Database> Type<DB> for $name
            where
                i64: Type<DB>,
            {
                fn type_info() -> DB::TypeInfo {
                    <i64 as Type<DB>>::type_info()
                }

                fn compatible(column: &DB::TypeInfo) -> bool {
                    <i64 as Type<DB>>::compatible(column)
                }
            }

            impl<'q, DB: Database> Encode<'q, DB> for $name
            where
                i64: Encode<'q, DB>,
            {
                fn encode_by_ref(
                    &self,
                    buffer: &mut DB::ArgumentBuffer,
                ) -> Result<IsNull, BoxDynError> {
                    <i64 as Encode<'q, DB>>::encode(i64::try_from(*self)?, buffer)
                }
            }

            impl<'r, DB: Database> Decode<'r, DB> for $name
            where
                i64: Decode<'r, DB>,
            {
                fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
                    Ok(Self::try_from(<i64 as Decode<'r, DB>>::decode(value)?)?)
                }
            }
        };
    };
}

__with_sqlx!(Id);

#[cfg(feature = "sqlx-0_9")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_sqlx_arrays {
    ($name:ident) => {
        const _: () = {
            use $crate::__private::sqlx::postgres::{PgHasArrayType, PgTypeInfo};

            impl PgHasArrayType for $name {
                fn array_type_info() -> PgTypeInfo {
                    <i64 as PgHasArrayType>::array_type_info()
                }
            }
        };
    };
}

#[cfg(feature = "sqlx-0_9")]
__with_sqlx_arrays!(Id);
