//! The table of counters, which is Leaf's `leaf_alloc` unless the user names another.

use std::ops::Range;

use super::{
    dialect::{CounterRow, Dialect, OtherTable, Table, has_code},
    records::Sql,
    resend::while_rolled_back,
};
use crate::{
    store::{
        backend::ListedCounter,
        codec::damaged,
        counter::{Counter, MAX_COUNTER, Reservation},
        io::problem,
    },
    value::error::{Error, ErrorKind},
};

impl<D: Dialect> Sql<D> {
    /// Leaf's rule: add the length to `max_id`, and own the values below the sum.
    pub(super) fn take_range(
        &self,
        key: &str,
        reservation: &Reservation,
    ) -> Result<Range<u64>, Error> {
        // A row that has been checked needs no look first. If this fails, the look finds out why.
        if let len @ 1..=MAX_COUNTER = *reservation.len.start()
            && reservation.is_checked
            && let Some(end) = self.advance(key, len)?.filter(|&end| end >= len)
        {
            return Ok(end - len..end);
        }
        // The row may be missing at the first look, and close to overflow at the second.
        for _ in 0..3 {
            let Some(counter) = self.counter(key)? else {
                let counter = reservation.initial(key)?;
                let next = reservation.range(counter)?.start.cast_signed();
                let step = i32::try_from(counter.step).unwrap_or(i32::MAX);
                let others = self.tables_without(key)?;
                self.write(Table::Counters, async |session| {
                    session.insert_counter(key, next, step, &others).await
                })?;
                continue;
            };
            let least = reservation.range(counter)?;
            if least.is_empty() {
                return Ok(least);
            } else if reservation.raise_to.is_some() {
                self.check_fits(key, least.end)?;
                // The next look shows whether that worked.
                let raise =
                    async |session: &mut D| session.raise(key, least.end.cast_signed()).await;
                self.pool.run(async |session| while_rolled_back(session, &raise).await)?;
                continue;
            }
            let len = least.end - least.start;
            match self.advance(key, len)? {
                Some(end) if end >= least.end => return Ok(end - len..end),
                Some(end) => {
                    return Err(problem(format_args!(
                        "max_id of {key:?} was {}, and is {end} after adding {len}; a trigger or a proxy may interfere",
                        least.start
                    )));
                }
                None => {}
            }
        }
        let table = &self.pool.settings.counters;
        Err(problem(format_args!("the row of {key:?} in {table} cannot be created or updated")))
    }

    /// The database's other tables of counters. It fails if one has this key, or cannot be shown not to.
    fn tables_without(&self, key: &str) -> Result<Vec<OtherTable>, Error> {
        let (others, problem) = self.pool.run(async |session| {
            let others = session.other_counter_tables().await?;
            for table in &others {
                let OtherTable { name, quoted } = table;
                let problem = match session.has_counter(table, key).await {
                    Ok(false) => continue,
                    Ok(true) => format!(
                        "the table {quoted} has it, and a second counter would repeat its values; to use \
                         that one, give --segment-table {name}, RIMEID_SEGMENT_TABLE or \
                         StoreOptions::segment_table. If that table is only a copy, drop it or move it to \
                         another database"
                    ),
                    Err(sqlx::Error::Database(error)) if is_denied(&*error) => format!(
                        "the table {quoted} may have it, and cannot be read; grant SELECT on that"
                    ),
                    Err(error) => return Err(error),
                };
                return Ok((Vec::new(), Some(problem)));
            }
            Ok((others, None))
        })?;
        problem.map_or(Ok(others), |problem| {
            Err(Error::config(format_args!("the key {key:?} is not created, since {problem}")))
        })
    }

    pub(super) fn greatest_max_id(&self) -> Result<u64, Error> {
        let name = self.pool.run(async |session| session.max_id_type().await)?.unwrap_or_default();
        // MySQL writes a width after the name, as in `int(11) unsigned`.
        let bits = match name.split(['(', ' ']).next() {
            Some("tinyint") => 8,
            Some("smallint") => 16,
            Some("mediumint") => 24,
            Some("int" | "integer") => 32,
            _ => return Ok(MAX_COUNTER),
        };
        Ok((1 << (bits - u32::from(!name.contains("unsigned")))) - 1)
    }

    fn check_fits(&self, key: &str, next: u64) -> Result<(), Error> {
        let most = self.greatest_max_id()?;
        let table = &self.pool.settings.counters;
        (next <= most).then_some(()).ok_or_else(|| {
            let message = format_args!(
                "the counter of {key:?} has to go on at {next}, and {table}.max_id holds at most {most}; \
                 make it a BIGINT"
            );
            Error::new(ErrorKind::OutOfRange, message)
        })
    }

    fn advance(&self, key: &str, len: u64) -> Result<Option<u64>, Error> {
        let advance = async |session: &mut D| session.advance(key, len.cast_signed()).await;
        self.pool.run(async |session| while_rolled_back(session, &advance).await)
    }

    pub(super) fn all_counters(&self) -> Result<Vec<ListedCounter>, Error> {
        Ok(self.counter_rows(None)?.into_iter().map(read_counter).collect())
    }

    /// A table that is missing is empty, unless the counters seem to be in another. A table is created
    /// only after this, so no second counter starts beside the one that is in use.
    pub(super) fn counter_rows(&self, key: Option<&str>) -> Result<Vec<CounterRow>, Error> {
        let (rows, others) =
            self.pool.run(async |session| match session.select_counters(key).await {
                Err(error) if has_code(&error, D::NO_TABLE) => {
                    Ok((Vec::new(), session.other_counter_tables().await?))
                }
                rows => Ok((rows?, Vec::new())),
            })?;
        // If ours is in another schema, creating it says so.
        let ours = &self.pool.settings.counters;
        let others: Vec<_> = others.iter().map(|it| &it.name).filter(|it| *it != ours).collect();
        let Some(other) = others.first() else { return Ok(rows) };
        Err(Error::config(format_args!(
            "there is no table {ours}, but {others:?} has its columns, and a second table could repeat \
             that one's values; to use it, give --segment-table {other}, RIMEID_SEGMENT_TABLE or \
             StoreOptions::segment_table"
        )))
    }

    fn counter(&self, key: &str) -> Result<Option<Counter>, Error> {
        let mut rows = self.counter_rows(Some(key))?;
        let table = &self.pool.settings.counters;
        if rows.len() > 1 {
            let message = format_args!(
                "{table} has {} rows for {key:?}; keep only the one with the greatest max_id, \
                 and add a unique index on biz_tag",
                rows.len()
            );
            return Err(Error::new(ErrorKind::BadRecord, message));
        }
        let Some((tag, counter)) = rows.pop().map(read_counter) else {
            return Ok(None);
        };
        if tag != key {
            let message = format_args!("the key is spelled {tag:?} in {table}, not {key:?}");
            return Err(Error::new(ErrorKind::UnknownKey, message));
        }
        counter.map(Some)
    }
}

fn read_counter((tag, next, step): CounterRow) -> ListedCounter {
    let tag = String::from_utf8_lossy(&tag).into_owned();
    let next = u64::try_from(next).map_err(|_| damaged(format_args!("max_id {next} of {tag:?}")));
    (tag, next.map(|next| Counter { next, step: u64::try_from(step).unwrap_or(0) }))
}

/// The codes are those of PostgreSQL and of MySQL for a missing privilege.
fn is_denied(error: &dyn sqlx::error::DatabaseError) -> bool {
    error.code().is_some_and(|code| code == "42501" || code == "42000")
}
