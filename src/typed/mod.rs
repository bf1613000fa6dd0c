//! ID types of the user's own.

mod base;
pub(crate) mod form;

/// Defines a type that is an [`Id`](crate::Id) in all but name, so that an order's ID cannot be
/// passed for a user's.
///
/// It has `Id`'s constructors, text forms and conversions, and each integration (serde, sqlx and
/// so on) that is switched on in rimeid. The calling crate needs no features and no other
/// dependency. It converts to and from `Id` with `into`.
///
/// ```
/// rimeid::define_id!(
///     /// The primary key of `orders`.
///     pub OrderId
/// );
///
/// let ids = rimeid::Generator::new(rimeid::Layout::DEFAULT, 1)?;
/// let order: OrderId = ids.next_id()?.into();
/// assert_eq!(OrderId::from_base62(&order.to_base62())?, order);
/// assert_eq!(ids.layout().decode_typed(order)?.node(), 1);
/// # Ok::<(), rimeid::Error>(())
/// ```
///
/// Two such types do not mix:
///
/// ```compile_fail,E0308
/// rimeid::define_id!(OrderId);
/// rimeid::define_id!(UserId);
/// let user: UserId = OrderId::new(1);
/// ```
///
/// # Options
///
/// Options give the type a public text. `Display`, `FromStr`, serde in every format, and the schemas
/// all use it, while a database keeps the number. Nothing allocates.
///
/// | Option | Meaning |
/// |---|---|
/// | `prefix = "ord"` | The text starts with `ord_`, and any other start is refused. 1 to 23 letters, digits or underscores |
/// | `form = base62` | The digits: `base32`, which is the default, `base62`, `hex` or `decimal` |
/// | `opaque = KEY` | The number is hidden first, also from `Debug`. `KEY` is a static that dereferences to an `OpaqueKey` |
///
/// A type with any option also has `generate()`, which takes an ID from the
/// [global generator](crate::global), and `to_text()` in place of the other text forms.
///
/// ```
/// rimeid::define_id!(pub OrderId, prefix = "ord");
/// rimeid::define_id!(pub UserId, prefix = "usr", form = hex);
///
/// let order = OrderId::new(175928847299117063);
/// assert_eq!(order.to_string(), "ord_04W86BB0G4007");
/// assert_eq!("ord_04W86BB0G4007".parse(), Ok(order));
///
/// let error = UserId::new(7).to_text().parse::<OrderId>().unwrap_err();
/// assert_eq!(error.to_string(), r#"expected an ID with the prefix "ord", but this has "usr""#);
/// ```
///
/// A bad prefix does not compile:
///
/// ```compile_fail,E0080
/// rimeid::define_id!(OrderId, prefix = "ord_");
/// ```
#[macro_export]
macro_rules! define_id {
    ($(#[$attribute:meta])* $visibility:vis $name:ident $(,)?) => {
        $crate::__id_type!($(#[$attribute])* $visibility $name, $crate::__private::Form::PLAIN);
        $crate::__private::with_generate!(trait only $name);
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
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $($options:tt)+) => {
        $crate::__id_type!($(#[$attribute])* $visibility $name, $name::__FORM);
        $crate::__private::with_generate!($name);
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
            "the options are prefix = \"ord\", form = base32 (or base62, hex, decimal) and opaque = KEY"
        )
    };
}

/// Lets `as_number` take the type, unless one of its options is `opaque`.
#[doc(hidden)]
#[macro_export]
macro_rules! __unless_opaque {
    ($name:ident; opaque = $($rest:tt)*) => {};
    ($name:ident; $option:ident = $value:expr, $($rest:tt)*) => {
        $crate::__unless_opaque!($name; $($rest)*);
    };
    ($name:ident; $($last:tt)*) => {
        impl $crate::__private::NotOpaque for $name {}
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
