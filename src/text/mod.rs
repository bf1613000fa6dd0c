//! IDs as text: one file a form.

mod alphabet;
mod decimal;
