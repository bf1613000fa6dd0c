//! Fills `orders.new_id` with IDs that carry the rows' original times. You can stop it, and run it again.
//!
//! It reads DATABASE_URL and the RIMEID_* variables. docs/backfill.md has the steps before and after it.

use std::{env, error::Error, process::ExitCode};

use sqlx::{Connection, PgConnection};

/// A row from before the layout's epoch gets the epoch as its time.
const READ: &str = "
    SELECT id, floor(extract(epoch FROM greatest(created_at, rimeid.time_of(0))) * 1000)::bigint FROM orders
    WHERE new_id IS NULL ORDER BY created_at, id LIMIT 5000";

const WRITE: &str = "
    UPDATE orders SET new_id = batch.new_id FROM unnest($1::bigint[], $2::bigint[]) AS batch (id, new_id)
    WHERE orders.id = batch.id AND orders.new_id IS NULL";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = run().await.inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run() -> Result<(), Box<dyn Error>> {
    let name = env::args().nth(1).ok_or("give a name for the backfill's node")?;
    let url = env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL")?;
    let mut database = PgConnection::connect(&url).await?;
    let backfill = rimeid::Config::from_env()?.builder()?.backfill(&name)?;
    loop {
        let rows: Vec<(i64, i64)> = sqlx::query_as(READ).fetch_all(&mut database).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let (keys, times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let times: Vec<_> = times.into_iter().map(u64::try_from).collect::<Result<_, _>>()?;
        let ids = backfill.ids_for(&times)?;
        let done = sqlx::query(WRITE).bind(keys).bind(ids).execute(&mut database).await?;
        println!("filled {} rows", done.rows_affected());
    }
}
