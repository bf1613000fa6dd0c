//! The macros that read the options of `define_id!`, and define what depends on them.

/// Sets the layout apart from the options of the text, and then defines the type.
#[doc(hidden)]
#[macro_export]
macro_rules! __sort_options {
    ($head:tt [] $text:tt layout = $layout:expr $(, $($rest:tt)*)?) => {
        $crate::__sort_options!($head [$layout] $text $($($rest)*)?);
    };
    ($head:tt $layout:tt [$($text:tt)*] form = $digits:ident $(, $($rest:tt)*)?) => {
        $crate::__sort_options!($head $layout [$($text)* form = $digits,] $($($rest)*)?);
    };
    ($head:tt $layout:tt [$($text:tt)*] $option:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__sort_options!($head $layout [$($text)* $option = $value,] $($($rest)*)?);
    };
    ([$(#[$attribute:meta])* $visibility:vis $name:ident] [$($layout:expr)?] $text:tt) => {
        $crate::__id_with_text!($(#[$attribute])* $visibility $name, $text);
        $crate::__with_layout!($name $(, $layout)?);
    };
}

/// What depends on whether the type knows its layout.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_layout {
    ($name:ident) => {
        $crate::__private::with_generate!($name, ::core::option::Option::None);
    };
    ($name:ident, $layout:expr) => {
        $crate::__private::with_generate!($name, ::core::option::Option::Some(Self::__LAYOUT));

        #[allow(dead_code, clippy::missing_errors_doc)]
        impl $name {
            const __LAYOUT: &'static $crate::Layout = &$layout;

            /// The ID taken apart. It is an error if it has bits beyond its layout's.
            pub fn parts(self) -> ::core::result::Result<$crate::Parts, $crate::ValueError> {
                Self::__LAYOUT.decode(self)
            }

            /// When the ID was made. It fails as `parts` does.
            pub fn unix_ms(self) -> ::core::result::Result<u64, $crate::ValueError> {
                self.parts().map(|parts| parts.unix_ms())
            }

            $crate::__private::if_jiff! {
                /// When the ID was made. It fails as `parts` does, and after the year 9999.
                pub fn timestamp(self) -> ::core::result::Result<$crate::__private::Timestamp, $crate::ValueError> {
                    self.parts()?.timestamp()
                }
            }
        }
    };
}

/// The type, with the plain text or with the one that its options describe.
#[doc(hidden)]
#[macro_export]
macro_rules! __id_with_text {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, []) => {
        $crate::__id_type!($(#[$attribute])* $visibility $name, $crate::__private::Form::PLAIN);
        $crate::__private::with_serde!($name);
        $crate::__unless_opaque!($name;);

        #[allow(dead_code)]
        impl $name {
            $crate::__text_form!(to_base32, from_base32);
            $crate::__text_form!(to_base62, from_base62);
            $crate::__text_form!(to_hex, from_hex);
        }

        const _: () = {
            use ::core::{fmt, result::Result, str::FromStr};

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    fmt::Display::fmt(&self.0, f)
                }
            }

            impl FromStr for $name {
                type Err = $crate::ValueError;

                fn from_str(text: &str) -> Result<Self, $crate::ValueError> {
                    text.parse().map(Self)
                }
            }
        };
    };
    ($(#[$attribute:meta])* $visibility:vis $name:ident, [$($options:tt)+]) => {
        $crate::__id_type!($(#[$attribute])* $visibility $name, $name::__FORM);
        $crate::__unless_opaque!($name; $($options)+);
        $crate::__private::with_serde_as_text!(
            $name,
            ::core::concat!("the text of a ", ::core::stringify!($name))
        );

        impl $name {
            const __FORM: $crate::__private::Form =
                $crate::__form!($crate::__private::Form::DEFAULT; $($options)+);

            /// The public text, as `Display` writes it.
            pub fn to_text(self) -> $crate::Text<{ $crate::__private::TEXT_LEN }> {
                Self::__FORM.format(self.0)
            }
        }

        const _: () = {
            use ::core::{fmt, result::Result, str::FromStr};

            // This checks the options even if the text is never used.
            let _ = $name::__FORM;

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.pad(&self.to_text())
                }
            }

            impl FromStr for $name {
                type Err = $crate::ValueError;

                fn from_str(text: &str) -> Result<Self, $crate::ValueError> {
                    Self::__FORM.parse(text).map(Self)
                }
            }
        };
    };
}

/// Applies the options to a form, one at a time.
#[doc(hidden)]
#[macro_export]
macro_rules! __form {
    ($form:expr;) => { $form };
    ($form:expr; prefix = $prefix:expr $(, $($rest:tt)*)?) => {
        $crate::__form!($form.prefix($prefix); $($($rest)*)?)
    };
    ($form:expr; form = $digits:ident $(, $($rest:tt)*)?) => {
        $crate::__form!($form.digits($crate::__private::Digits::$digits); $($($rest)*)?)
    };
    ($form:expr; opaque = $key:expr $(, $($rest:tt)*)?) => {
        $crate::__form!(
            $form.permuted(
                |value| $crate::OpaqueKey::hide(&$key, value),
                |hidden| $crate::OpaqueKey::reveal(&$key, hidden),
            );
            $($($rest)*)?
        )
    };
    ($form:expr; $($rest:tt)*) => {
        ::core::compile_error!(
            "the options are layout = LAYOUT, prefix = \"ord\", form = base32 (or base62, hex, decimal) and opaque = KEY"
        )
    };
}

/// Lets `as_number` and `{:x}` show the number, unless one of its options is `opaque`.
#[doc(hidden)]
#[macro_export]
macro_rules! __unless_opaque {
    ($name:ident; opaque = $($rest:tt)*) => {};
    ($name:ident; $option:ident = $value:expr, $($rest:tt)*) => {
        $crate::__unless_opaque!($name; $($rest)*);
    };
    ($name:ident; $($last:tt)*) => {
        impl $crate::__private::NotOpaque for $name {}

        impl ::core::fmt::LowerHex for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::LowerHex::fmt(&self.0, f)
            }
        }

        impl ::core::fmt::UpperHex for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::UpperHex::fmt(&self.0, f)
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __text_form {
    ($to:ident, $from:ident) => {
        #[doc = ::core::concat!("As `rimeid::Id::", ::core::stringify!($to), "`.")]
        pub fn $to(self) -> $crate::Text<16> {
            self.0.$to()
        }

        #[doc = ::core::concat!("As `rimeid::Id::", ::core::stringify!($from), "`.")]
        ///
        /// # Errors
        ///
        /// For a bad character, a wrong length or an overflow.
        pub fn $from(text: &str) -> ::core::result::Result<Self, $crate::ValueError> {
            $crate::Id::$from(text).map(Self)
        }
    };
}
