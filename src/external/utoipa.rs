//! OpenAPI: an ID is a string.

use crate::id::Id;

#[doc(hidden)]
#[macro_export]
macro_rules! __with_utoipa {
    ($name:ident) => {
        const _: () = {
            use ::core::option::Option::Some;
            use $crate::__private::{
                Cow, DESCRIPTION, EXAMPLE, PATTERN,
                utoipa::{PartialSchema, ToSchema, openapi},
            };

            impl PartialSchema for $name {
                fn schema() -> openapi::RefOr<openapi::Schema> {
                    let string = openapi::ObjectBuilder::new().schema_type(openapi::Type::String);
                    string
                        .pattern(Some(PATTERN))
                        .description(Some(DESCRIPTION))
                        .examples([EXAMPLE])
                        .into()
                }
            }

            impl ToSchema for $name {
                fn name() -> Cow<'static, str> {
                    Cow::Borrowed(::core::stringify!($name))
                }
            }
        };
    };
}

__with_utoipa!(Id);
