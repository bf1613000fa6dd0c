//! SeaORM: an ID is a `BIGINT`, and can be a primary or a foreign key.

use std::sync::Arc;

use sea_orm::{DbErr, TryGetError, Value};

use crate::value::id::Id;

/// This conversion cannot fail, and SeaORM panics at a `u64` above `i64::MAX`. Such an ID, which
/// anyone can put in a URL, goes as its digits instead, for the database to refuse.
#[doc(hidden)]
pub fn to_value(id: Id) -> Value {
    i64::try_from(id).map_or_else(|_| id.to_string().into(), Value::from)
}

#[doc(hidden)]
pub fn from_column<T: From<Id>>(value: i64) -> Result<T, TryGetError> {
    Id::try_from(value).map(T::from).map_err(|error| {
        DbErr::TryIntoErr { from: "i64", into: "an ID", source: Arc::new(error) }.into()
    })
}

#[doc(hidden)]
#[macro_export]
macro_rules! __with_sea_orm {
    ($name:ident) => {
        const _: () = {
            use ::core::result::Result::{self, Ok};
            use $crate::__private::{
                String, Vec, from_column,
                sea_orm::{self, ColIdx, QueryResult, TryGetError, TryGetable, sea_query},
                to_value,
            };

            impl ::core::convert::From<$name> for sea_orm::Value {
                fn from(id: $name) -> Self {
                    to_value(id.into())
                }
            }

            impl TryGetable for $name {
                fn try_get_by<I: ColIdx>(row: &QueryResult, at: I) -> Result<Self, TryGetError> {
                    from_column(<i64 as TryGetable>::try_get_by(row, at)?)
                }
            }

            impl sea_orm::TryGetableArray for $name {
                fn try_get_by<I: ColIdx>(
                    row: &QueryResult,
                    at: I,
                ) -> Result<Vec<Self>, TryGetError> {
                    let values = <Vec<i64> as TryGetable>::try_get_by(row, at)?;
                    values.into_iter().map(from_column).collect()
                }
            }

            impl sea_query::ValueType for $name {
                fn try_from(value: sea_orm::Value) -> Result<Self, sea_query::ValueTypeErr> {
                    let id = match value {
                        // This is what `to_value` makes of an ID that is too great.
                        sea_orm::Value::String(::core::option::Option::Some(digits)) => {
                            digits.parse::<$crate::Id>().map(Self::from).ok()
                        }
                        _ => from_column(<i64 as sea_query::ValueType>::try_from(value)?).ok(),
                    };
                    id.ok_or(sea_query::ValueTypeErr)
                }

                fn type_name() -> String {
                    ::core::stringify!($name).into()
                }

                fn array_type() -> sea_query::ArrayType {
                    sea_query::ArrayType::BigInt
                }

                fn column_type() -> sea_query::ColumnType {
                    sea_query::ColumnType::BigInteger
                }
            }

            impl sea_query::Nullable for $name {
                fn null() -> sea_orm::Value {
                    <i64 as sea_query::Nullable>::null()
                }
            }

            impl sea_query::postgres_array::NotU8 for $name {}

            impl sea_orm::TryFromU64 for $name {
                fn try_from_u64(value: u64) -> Result<Self, sea_orm::DbErr> {
                    Ok(Self::new(value))
                }
            }

            impl sea_orm::IntoActiveValue<Self> for $name {
                fn into_active_value(self) -> sea_orm::ActiveValue<Self> {
                    sea_orm::ActiveValue::Set(self)
                }
            }
        };
    };
}

__with_sea_orm!(Id);
