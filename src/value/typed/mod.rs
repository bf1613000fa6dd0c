//! ID types of the user's own.

mod base;
pub(crate) mod form;
mod options;

/// Defines a type that is an [`Id`](crate::Id) in all but name, so that an order's ID cannot be
/// passed for a user's.
///
/// It has `Id`'s constructors, text forms and conversions, and each integration (serde, sqlx and
/// so on) that is switched on in rimeid. The calling crate needs no features and no other
/// dependency. It converts to and from `Id` with `into`, and `generate()` takes one from the
/// [global generator](crate::global).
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
/// assert_eq!(ids.layout().decode(order)?.node(), 1);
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
/// # A layout
///
/// With `layout = ..` the type has `parts()`, `unix_ms()` and, with the feature `jiff`, `timestamp()`. They
/// fail as [`Layout::decode`](crate::Layout::decode) does. `generate()` then fails if the global
/// generator has another layout. The text stays as it is.
///
/// ```
/// rimeid::define_id!(pub TweetId, layout = rimeid::Layout::TWITTER);
///
/// let tweet: TweetId = "1161933043923300353".parse()?;
/// assert_eq!((tweet.unix_ms()?, tweet.parts()?.field("worker")), (1_565_861_400_000, Some(3)));
/// # Ok::<(), rimeid::ValueError>(())
/// ```
///
/// # A public text
///
/// The other options give the type a public text. `Display`, `FromStr`, serde in every format, and the schemas
/// all use it, while a database keeps the number. Nothing allocates.
///
/// | Option | Meaning |
/// |---|---|
/// | `prefix = "ord"` | The text starts with `ord_`, and any other start is refused. 1 to 23 letters, digits or underscores |
/// | `form = base62` | The digits: `base32`, which is the default, `base62`, `hex` or `decimal` |
/// | `opaque = KEY` | The number is hidden first, also from `Debug`. `KEY` is a static that dereferences to an `OpaqueKey` |
///
/// A type with any of these has `to_text()` in place of the other text forms.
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
    ($(#[$attribute:meta])* $visibility:vis $name:ident $(, $($options:tt)*)?) => {
        $crate::__sort_options!([$(#[$attribute])* $visibility $name] [] [] $($($options)*)?);
    };
}
