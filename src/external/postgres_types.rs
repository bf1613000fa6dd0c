//! tokio-postgres and postgres: an ID is a `BIGINT`, checked both ways. Arrays follow from that.

use crate::value::id::Id;

#[doc(hidden)]
#[macro_export]
macro_rules! __with_postgres_types {
    ($name:ident) => {
        const _: () = {
            use ::core::result::Result::{self, Ok};
            use $crate::__private::{
                BoxError, BytesMut,
                postgres_types::{FromSql, IsNull, ToSql, Type, to_sql_checked},
            };

            impl ToSql for $name {
                fn to_sql(&self, column: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
                    i64::try_from(*self)?.to_sql(column, out)
                }

                fn accepts(column: &Type) -> bool {
                    <i64 as ToSql>::accepts(column)
                }

                to_sql_checked!();
            }

            impl FromSql<'_> for $name {
                fn from_sql(column: &Type, raw: &[u8]) -> Result<Self, BoxError> {
                    Ok(Self::try_from(i64::from_sql(column, raw)?)?)
                }

                fn accepts(column: &Type) -> bool {
                    <i64 as FromSql>::accepts(column)
                }
            }
        };
    };
}

__with_postgres_types!(Id);
