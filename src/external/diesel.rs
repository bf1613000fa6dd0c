//! diesel: an ID is a `BigInt` on every back end, checked both ways.
//!
//! `Id` derives `AsExpression` and `FromSqlRow`. Those derives need `diesel` among the calling
//! crate's dependencies, so the types of `define_id!` hand everything on to `Id` instead.

use diesel::{
    backend::Backend,
    deserialize::{self, FromSql},
    serialize::{self, Output, ToSql},
    sql_types::BigInt,
};

use crate::value::id::Id;

impl<DB: Backend> ToSql<BigInt, DB> for Id
where
    i64: ToSql<BigInt, DB>,
{
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
        i64::try_from(*self)?;
        // diesel borrows the value for as long as the statement lives, so a copy will not do.
        bytemuck::cast_ref::<u64, i64>(&self.0).to_sql(out)
    }
}

impl<DB: Backend> FromSql<BigInt, DB> for Id
where
    i64: FromSql<BigInt, DB>,
{
    fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Self> {
        Ok(Self::try_from(i64::from_sql(value)?)?)
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __with_diesel {
    ($name:ident) => {
        const _: () = {
            use $crate::__private::diesel::{
                backend::Backend,
                deserialize::{self, FromSql, Queryable},
                expression::AsExpression,
                serialize::{self, Output, ToSql},
                sql_types::{BigInt, Nullable},
            };

            $crate::__with_diesel!(@bind $name as BigInt);
            $crate::__with_diesel!(@bind $name as Nullable<BigInt>);

            impl<DB: Backend> FromSql<BigInt, DB> for $name
            where
                $crate::Id: FromSql<BigInt, DB>,
            {
                fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Self> {
                    <$crate::Id as FromSql<BigInt, DB>>::from_sql(value).map(Self)
                }
            }

            impl<DB: Backend> Queryable<BigInt, DB> for $name
            where
                Self: FromSql<BigInt, DB>,
            {
                type Row = Self;

                fn build(row: Self) -> deserialize::Result<Self> {
                    ::core::result::Result::Ok(row)
                }
            }
        };
    };
    (@bind $name:ident as $sql:ty) => {
        $crate::__with_diesel!(@expression $sql: $name, &$name, &&$name);

        impl<DB: Backend> ToSql<$sql, DB> for $name
        where
            $crate::Id: ToSql<$sql, DB>,
        {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
                ToSql::<$sql, DB>::to_sql(&self.0, out)
            }
        }
    };
    (@expression $sql:ty: $($value:ty),*) => {$(
        impl AsExpression<$sql> for $value {
            type Expression = <$crate::Id as AsExpression<$sql>>::Expression;

            fn as_expression(self) -> Self::Expression {
                AsExpression::<$sql>::as_expression(self.0)
            }
        }
    )*};
}
