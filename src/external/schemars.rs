//! JSON Schema: an ID is a string, and so is a layout.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::value::{id::Id, layout::Layout, typed::form::Form};

#[doc(hidden)]
#[macro_export]
macro_rules! __with_schemars {
    ($name:ident, $form:expr) => {
        const _: () = {
            use $crate::__private::{Cow, schemars};

            impl schemars::JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    Cow::Borrowed(::core::stringify!($name))
                }

                fn schema_id() -> Cow<'static, str> {
                    Cow::Borrowed(::core::any::type_name::<Self>())
                }

                fn inline_schema() -> bool {
                    true
                }

                fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    let [pattern, description, example] = $form.schema();
                    schemars::json_schema!({
                        "type": "string", "pattern": pattern, "description": description, "examples": [example],
                    })
                }
            }
        };
    };
}

__with_schemars!(Id, Form::PLAIN);

impl JsonSchema for Layout {
    fn schema_name() -> Cow<'static, str> {
        "IdLayout".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "description": "A rimeid layout", "examples": [Self::DEFAULT.to_string()] })
    }
}
