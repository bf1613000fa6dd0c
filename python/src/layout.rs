//! Taking IDs apart, and their text forms.

use std::time::UNIX_EPOCH;

use jiff::tz::Offset;
use pyo3::prelude::*;
use rimeid::{Dated, Error, ErrorKind, Id, Role};

use crate::{hooks::raise, settings::Settings};

/// The time, the node, the seq, and each field's name and value.
type Parts = (u64, u64, u64, Vec<(String, u64)>);

/// With the least number that is no counter's value.
#[pyclass(frozen, module = "rimeid._core")]
pub struct Layout(rimeid::Layout, Id);

#[pymethods]
impl Layout {
    #[new]
    fn new(settings: &Settings) -> PyResult<Self> {
        let layout = settings.0.layout().map_err(raise)?;
        let now_ms = UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs() * 1000);
        Ok(Self(layout, layout.first_id_with_time(now_ms)))
    }

    fn decode(&self, id: u64) -> PyResult<Parts> {
        if id < self.1.get() {
            let message = format_args!(
                "{id} is a counter's value, and has no time; IDs are {} or more",
                self.1
            );
            return Err(raise(Error::new(ErrorKind::OutOfRange, message)));
        }
        let parts = self.0.decode(id).map_err(raise)?;
        let fields = parts.fields().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok((parts.unix_ms(), parts.node(), parts.seq(), fields))
    }

    /// The time field's shift and mask, and the tick and the epoch in milliseconds.
    fn time_field(&self) -> (u32, u64, u128, u64) {
        let mut fields = self.0.fields().iter();
        let time = fields.find(|it| it.role() == Role::Time).expect("every layout has it");
        let mask = u64::MAX >> (64 - time.bits());
        (time.shift(), mask, self.0.tick().as_millis(), self.0.epoch_unix_ms())
    }

    /// The least ID at the first time, and the greatest at the second.
    fn bounds(&self, first_ms: u64, last_ms: u64) -> PyResult<(u64, u64)> {
        if self.0.fields().first().is_some_and(|field| field.role() != Role::Time) {
            let message =
                "time is not this layout's highest field, so a span is not one range of IDs";
            return Err(raise(Error::new(ErrorKind::InvalidLayout, message)));
        }
        let first = self.0.first_id_at(first_ms).map_err(raise)?;
        Ok((first.get(), self.0.last_id_at(last_ms).map_err(raise)?.get()))
    }

    fn write(&self, id: u64, form: &str, offset_s: i32) -> PyResult<String> {
        let id = Id::new(id);
        Ok(match form {
            "decimal" => id.to_string(),
            "base32" => id.to_base32().to_string(),
            "base62" => id.to_base62().to_string(),
            "hex" => id.to_hex().to_string(),
            _ => self.dated(form, offset_s)?.format(id).map_err(raise)?.to_string(),
        })
    }

    fn read(&self, text: &str, form: &str, offset_s: i32) -> PyResult<u64> {
        let id = match form {
            "decimal" => text.parse(),
            "base32" => Id::from_base32(text),
            "base62" => Id::from_base62(text),
            "hex" => Id::from_hex(text),
            _ => self.dated(form, offset_s)?.parse(text),
        };
        id.map(Id::get).map_err(raise)
    }
}

impl Layout {
    fn dated(&self, form: &str, offset_s: i32) -> PyResult<Dated> {
        let refuse = |message| raise(Error::new(ErrorKind::InvalidText, message));
        if form != "dated" {
            return Err(refuse("the form must be decimal, base32, base62, hex or dated"));
        }
        let offset =
            Offset::from_seconds(offset_s).map_err(|_| refuse("the offset is too great"))?;
        Ok(Dated::new(self.0, offset))
    }
}
