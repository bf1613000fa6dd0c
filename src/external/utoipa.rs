//! OpenAPI: an ID is a string.

use crate::value::{id::Id, typed::form::Form};

#[doc(hidden)]
#[macro_export]
macro_rules! __with_utoipa {
    ($name:ident, $form:expr) => {
        const _: () = {
            use ::core::option::Option::Some;
            use $crate::__private::{
                Cow,
                utoipa::{self, ToSchema, openapi},
            };

            // This is the trait that utoipa's own derive implements. `PartialSchema` follows from
            // it, and is not enough for a type inside `Option`, `Vec` or a generic type.
            impl utoipa::__dev::ComposeSchema for $name {
                fn compose(
                    _: $crate::__private::Vec<openapi::RefOr<openapi::Schema>>,
                ) -> openapi::RefOr<openapi::Schema> {
                    let [pattern, description, example] = $form.schema();
                    openapi::ObjectBuilder::new()
                        .schema_type(openapi::Type::String)
                        .pattern(Some(pattern))
                        .description(Some(description))
                        .examples([example])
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

__with_utoipa!(Id, Form::PLAIN);
