//! Leases on Redis or Valkey. A namespace is the hash `rimeid:ns:NAME`, whose fields are
//! `VERSION VALUE`, and the set `rimeid:namespaces` has their names.
//!
//! Such a server can lose any write, or all of them. The fence makes that safe for leases. Nothing
//! can for counters, so there are no segments.

mod info;
mod url;

use std::{
    sync::Mutex,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, aio::MultiplexedConnection, cmd};

use self::{
    info::{Info, UNFENCED},
    url::Address,
};
use super::{
    Finding, Incarnation, Store, StoreOptions,
    backend::{Backend, Record},
    codec::damaged,
    io::{CONNECTION_LIFE, Io, failed, problem},
    warnings::Warnings,
};
use crate::{sys::thread::lock, value::error::Error};

const NAMESPACES: &str = "rimeid:namespaces";

/// Writes a field if it is as expected. An empty text stands for no field.
const WRITE: &str = r"
local namespace, key, expected, new = unpack(ARGV)
local found = redis.call('HGET', KEYS[1], key)
if found ~= (expected ~= '' and expected) then return 0 end
if not found then redis.call('SADD', KEYS[2], namespace) end
redis.call('HSET', KEYS[1], key, new)
return 1";

struct Redis {
    address: Address,
    /// With the time when it was made.
    connection: Mutex<Option<(MultiplexedConnection, Instant)>>,
    connecting: tokio::sync::Mutex<()>,
    io: Io,
}

pub(super) fn open(options: &StoreOptions, url: &str) -> Result<Store, Error> {
    let (address, label) = url::read(url)?;
    let warnings = Warnings::default();
    if !options.fence {
        warnings.add(UNFENCED);
    }
    let (connection, connecting) = Default::default();
    let backend = Redis { address, connection, connecting, io: Io::with_thread(options.timeout)? };
    Ok(options.server(backend, label, warnings))
}

impl Redis {
    /// A read is sent again if the server had closed the connection, as it may an idle one.
    fn read<T: FromRedisValue + Send>(&self, command: &Cmd) -> Result<T, Error> {
        self.run(async || {
            let (mut connection, is_new) = self.connect().await?;
            match command.query_async(&mut connection).await {
                Err(error) if error.is_unrecoverable_error() && !is_new => self.disconnect(),
                reply => return reply.map_err(failed),
            }
            command.query_async(&mut self.connect().await?.0).await.map_err(failed)
        })
    }

    /// After any failure the next call connects again, since the address may have moved.
    fn run<T: Send>(
        &self,
        work: impl AsyncFnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.io.run(work).inspect_err(|_| self.disconnect())
    }

    /// The connection, and whether it is new.
    async fn connect(&self) -> Result<(MultiplexedConnection, bool), Error> {
        let _one_at_a_time = self.connecting.lock().await;
        if let Some((connection, made)) = lock(&self.connection).clone()
            && made.elapsed() < CONNECTION_LIFE
        {
            return Ok((connection, false));
        }
        // The store's own time-out is the only one.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = self.address.client().map_err(problem)?;
        let connection = client.get_multiplexed_async_connection_with_config(&config).await;
        let mut connection =
            connection.map_err(|error| failed(error).in_context("cannot connect"))?;
        Info(cmd("INFO").query_async(&mut connection).await.map_err(failed)?).check_mode()?;
        *lock(&self.connection) = Some((connection.clone(), Instant::now()));
        Ok((connection, true))
    }

    fn disconnect(&self) {
        *lock(&self.connection) = None;
    }

    /// The server's `INFO`, if it may be written to. Its role and policy can change at any time.
    fn checked_info(&self, sections: &str) -> Result<Info, Error> {
        let info = Info(self.read(cmd("INFO").arg(sections))?);
        info.check_role().and(info.check_eviction()).inspect_err(|_| self.disconnect())?;
        Ok(info)
    }
}

impl Backend for Redis {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        let field: Option<Vec<u8>> = self.read(cmd("HGET").arg(hash(namespace)).arg(key))?;
        field.map(|field| decode(namespace, key, &field)).transpose()
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let fields: Vec<(String, Vec<u8>)> = self.read(cmd("HGETALL").arg(hash(namespace)))?;
        let decode = |(key, field): (String, Vec<u8>)| {
            Record::or_blank(decode(namespace, &key, &field)).map(|record| (key, record))
        };
        fields.into_iter().map(decode).collect()
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let version = expected.map_or(0, |old| old.version.wrapping_add(1));
        let new = encode(&Record { version, value: value.to_owned() });
        self.checked_info("default")?;
        let mut script = cmd("EVAL");
        script.arg(WRITE).arg(2).arg(hash(namespace)).arg(NAMESPACES);
        script.arg(namespace).arg(key).arg(expected.map(encode).unwrap_or_default()).arg(new);
        let is_written: bool = self
            .run(async || script.query_async(&mut self.connect().await?.0).await.map_err(failed))?;
        Ok(is_written.then_some(version))
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let (seconds, micros): (u32, u32) = self.read(&cmd("TIME"))?;
        Ok(Some(
            UNIX_EPOCH + Duration::from_secs(seconds.into()) + Duration::from_micros(micros.into()),
        ))
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        self.checked_info("all")?.incarnation().map(Some)
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let mut found = Vec::new();
        for namespace in self.read::<Vec<String>>(cmd("SMEMBERS").arg(NAMESPACES))? {
            let record = self.get(&namespace, key).transpose().map(Record::or_blank).transpose()?;
            found.extend(record.map(|record| (namespace, record)));
        }
        Ok(Some(found))
    }

    fn loses_writes(&self) -> bool {
        true
    }

    fn check_server(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        let info = Info(self.read(&cmd("INFO"))?);
        let mut findings = info.findings(is_fenced);
        // The script only asks whether the user may write, and writes nothing.
        let ask = "if not redis.acl_check_cmd then return -1 end
                   return redis.acl_check_cmd('HSET', KEYS[1], 'k', 'v')
                      and redis.acl_check_cmd('SADD', KEYS[2], 'n') and 1 or 0";
        findings.push(
            match self.read(cmd("EVAL").arg(ask).arg(2).arg(hash("default")).arg(NAMESPACES)) {
                Ok(1) => {
                    Finding::ok("privileges", "the user may run scripts, and write rimeid's keys")
                }
                Ok(0) => Finding::danger("privileges", "the user needs HSET and SADD on ~rimeid:*"),
                Ok(_) => Finding::warning(
                    "privileges",
                    "a server before version 7 cannot say who may write",
                ),
                Err(error) => Finding::danger("privileges", error),
            },
        );
        Ok(findings)
    }
}

fn hash(namespace: &str) -> String {
    format!("rimeid:ns:{namespace}")
}

fn encode(record: &Record) -> String {
    format!("{} {}", record.version, record.value)
}

fn decode(namespace: &str, key: &str, field: &[u8]) -> Result<Record, Error> {
    let parts = str::from_utf8(field).ok().and_then(|text| text.split_once(' '));
    let record = parts.and_then(|(version, value)| {
        Some(Record { version: version.parse().ok()?, value: value.to_owned() })
    });
    record.ok_or_else(|| damaged(format_args!("the field {key:?} of {:?}", hash(namespace))))
}
