//! Which bits of an ID mean what.

mod definition;
mod epoch;
mod field;
mod parse;
mod parts;
mod presets;
pub(crate) mod shape;
mod tags;

pub use self::{
    definition::Layout,
    field::{Field, Role},
    parts::Parts,
    tags::Tags,
};
