//! Records as persistent znodes: `PATH/ns-NAMESPACE/KEY`. The session carries no state.

use std::{
    sync::Mutex,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use tokio::runtime::Builder;
use zookeeper_client::{Acls, Client, CreateMode, CreateOptions, Error as ZkError, Stat};

use super::{
    Store, StoreOptions,
    backend::{Backend, Record},
    envelope::damaged,
    io::{Io, failed},
    names::{escape, unescape},
};
use crate::{error::Error, sys::thread::lock};

const PERSISTENT: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::anyone_all());

struct ZooKeeper {
    session: Mutex<Option<Client>>,
    connecting: tokio::sync::Mutex<()>,
    hosts: String,
    root: String,
    create: bool,
    io: Io,
}

/// `address` is the URL after `zk://`.
pub(super) fn open(options: &StoreOptions, address: &str) -> Result<Store, Error> {
    let (hosts, path) = address.trim_end_matches('/').split_once('/').unwrap_or_default();
    let plain = |text: &str, extra| {
        !text.is_empty()
            && text.chars().all(|c| c.is_ascii_alphanumeric() || str::contains(extra, c))
    };
    let is_host = |host: &str| {
        host.rsplit_once(':')
            .is_some_and(|(name, port)| plain(name, "._-[]:") && port.parse::<u16>().is_ok())
    };
    if !hosts.split(',').all(is_host)
        || !path.split('/').all(|part| plain(part, "._-") && !part.starts_with('.'))
    {
        return Err(Error::config(
            "expected zk://HOST:PORT[,HOST:PORT]/PATH, with letters, digits, . _ and - in the path",
        ));
    }
    // The session needs a thread between calls too, to answer the server's pings.
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(1);
    let backend = ZooKeeper {
        session: Mutex::default(),
        connecting: tokio::sync::Mutex::default(),
        hosts: hosts.to_owned(),
        root: format!("/{path}"),
        create: options.create,
        io: Io::new(runtime, options.timeout)?,
    };
    Ok(options.server(backend, format!("zk://{address}")))
}

impl ZooKeeper {
    /// Any failure ends the session, and the next call opens another.
    fn run<T: Send>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, ZkError> + Send,
    ) -> Result<T, Error> {
        let outcome = self.io.run(async || work(&self.client().await?).await.map_err(failed));
        outcome.inspect_err(|_| *lock(&self.session) = None)
    }

    async fn client(&self) -> Result<Client, Error> {
        let _one_at_a_time = self.connecting.lock().await;
        if let Some(client) =
            lock(&self.session).clone().filter(|client| !client.state().is_terminated())
        {
            return Ok(client);
        }
        // A host that hangs must leave time to try the next.
        let connector =
            Client::connector().with_connection_timeout(self.io.timeout / 2).with_fail_eagerly();
        let client = connector
            .connect(&self.hosts)
            .await
            .map_err(|error| failed(format_args!("cannot connect: {error}")))?;
        if self.create {
            client.mkdir(&self.root, &PERSISTENT).await.map_err(failed)?;
        } else if client.check_stat(&self.root).await.map_err(failed)?.is_none() {
            return Err(failed("the path does not exist"));
        }
        Ok(lock(&self.session).insert(client).clone())
    }

    fn folder(&self, namespace: &str) -> String {
        format!("{}/ns-{}", self.root, escape(namespace))
    }
}

impl Backend for ZooKeeper {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        let path = format!("{}/{}", self.folder(namespace), escape(key));
        let found = self.run(async |client| {
            // A follower may lag behind the leader until it is told to catch up.
            client.sync(&self.root).await?;
            if_present(client.get_data(&path).await)
        })?;
        found.map(|found| record(&path, found)).transpose()
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let folder = self.folder(namespace);
        let children = self.run(async |client| {
            client.sync(&self.root).await?;
            let names = if_present(client.list_children(&folder).await)?.unwrap_or_default();
            // Each request is sent when it is made, so these share one round trip.
            let replies: Vec<_> =
                names.iter().map(|name| client.get_data(&format!("{folder}/{name}"))).collect();
            let mut children = Vec::new();
            for (name, reply) in names.iter().zip(replies) {
                children.extend(unescape(name).zip(if_present(reply.await)?));
            }
            Ok(children)
        })?;
        let read = |(key, found): (String, _)| {
            record(&format!("{folder}/{}", escape(&key)), found).map(|record| (key, record))
        };
        children.into_iter().map(read).collect()
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let folder = self.folder(namespace);
        let path = format!("{folder}/{}", escape(key));
        let version = match expected.map(u32::try_from).transpose() {
            // To ZooKeeper this is -1, which would make the write unconditional.
            Ok(Some(u32::MAX)) => {
                return Err(failed(format_args!("{path} has used up its 2^32 versions")));
            }
            Ok(version) => version.map(u32::cast_signed),
            Err(_) => return Ok(None),
        };
        self.run(async |client| {
            let written = match version {
                Some(_) => client.set_data(&path, value.as_bytes(), version).await,
                None => match client.create(&path, value.as_bytes(), &PERSISTENT).await {
                    Err(ZkError::NoNode) => {
                        client.mkdir(&folder, &PERSISTENT).await?;
                        client.create(&path, value.as_bytes(), &PERSISTENT).await
                    }
                    created => created,
                }
                .map(|(stat, _)| stat),
            };
            match written {
                Ok(stat) => Ok(Some(stat.version.cast_unsigned().into())),
                Err(ZkError::BadVersion | ZkError::NodeExists | ZkError::NoNode) => Ok(None),
                Err(error) => Err(error),
            }
        })
    }

    /// ZooKeeper shows its clock only in the time of a write, so `PATH/clock` is there to be written.
    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let path = format!("{}/clock", self.root);
        let stat = self.run(async |client| match client.set_data(&path, &[], None).await {
            Err(ZkError::NoNode) => {
                client.mkdir(&path, &PERSISTENT).await?;
                client.set_data(&path, &[], None).await
            }
            stat => stat,
        })?;
        Ok(Some(UNIX_EPOCH + Duration::from_millis(u64::try_from(stat.mtime).unwrap_or(0))))
    }
}

fn if_present<T>(reply: Result<T, ZkError>) -> Result<Option<T>, ZkError> {
    match reply {
        Err(ZkError::NoNode) => Ok(None),
        reply => reply.map(Some),
    }
}

fn record(path: &str, (data, stat): (Vec<u8>, Stat)) -> Result<Record, Error> {
    let value = String::from_utf8(data).map_err(|_| damaged(path))?;
    Ok(Record { version: stat.version.cast_unsigned().into(), value })
}
