//! Records as persistent znodes: `PATH/ns-NAMESPACE/KEY`. The session carries no state.

use std::{
    sync::{Mutex, OnceLock},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use zookeeper_client::{
    Acl, Acls, Client, CreateMode, CreateOptions, Error as ZkError, Permission, Stat,
};

use super::{
    Finding, Store, StoreOptions,
    backend::{Backend, Record},
    codec::damaged,
    io::{Io, failed, problem},
    names::{escape, unescape},
    warnings::Warnings,
};
use crate::{
    sys::{fork::Process, thread::lock},
    value::error::{Error, ErrorKind},
};

const PERSISTENT: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::anyone_all());

/// The client gives up on a silent server after a part of the session's time-out, which the server
/// limits. A failure that took at least this long is such a silence, and is tried again.
const SILENCE: Duration = Duration::from_millis(700);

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
    let backend = ZooKeeper {
        session: Mutex::default(),
        connecting: tokio::sync::Mutex::default(),
        hosts: hosts.to_owned(),
        root: format!("/{path}"),
        create: options.create,
        io: Io::with_thread(options.timeout)?,
    };
    Ok(options.server(backend, format!("zk://{address}"), Warnings::default()))
}

impl ZooKeeper {
    /// Runs `work` until it ends in something other than silence, or the time-out does. It is told
    /// whether an earlier try may have got through. Any failure ends the session.
    fn run<T: Send>(
        &self,
        work: impl AsyncFn(&Client, bool) -> Result<T, ZkError> + Sync,
    ) -> Result<T, Error> {
        check_not_forked()?;
        let outcome = self.io.run(async || {
            let mut is_retry = false;
            loop {
                let start = Instant::now();
                let outcome = match self.client().await {
                    Ok(client) => {
                        work(&client, std::mem::replace(&mut is_retry, true)).await.map_err(failed)
                    }
                    Err(error) => Err(error),
                };
                if outcome.is_ok() || start.elapsed() < SILENCE {
                    return outcome;
                }
                *lock(&self.session) = None;
            }
        });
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
        let connector = Client::connector()
            .with_session_timeout(self.io.timeout * 2)
            .with_connection_timeout(self.io.timeout / 2)
            .with_fail_eagerly();
        let client = connector
            .connect(&self.hosts)
            .await
            .map_err(|error| failed(error).in_context("cannot connect"))?;
        if !self.create && client.check_stat(&self.root).await.map_err(failed)?.is_none() {
            return Err(problem("the path does not exist"));
        }
        Ok(lock(&self.session).insert(client).clone())
    }

    /// Reads a record for each child of `folder`. `pick` gives the name to report and the path to read.
    fn read_children(
        &self,
        folder: &str,
        pick: impl Fn(&str) -> Option<(String, String)> + Sync,
    ) -> Result<Vec<(String, Record)>, Error> {
        let found = self.run(async |client, _| {
            if_present(client.sync(&self.root).await)?;
            let children = if_present(client.list_children(folder).await)?.unwrap_or_default();
            let picked: Vec<_> = children.iter().filter_map(|child| pick(child)).collect();
            // Each request is sent when it is made, so these share one round trip.
            let replies: Vec<_> = picked.iter().map(|(_, path)| client.get_data(path)).collect();
            let mut found = Vec::new();
            for (names, reply) in picked.iter().zip(replies) {
                found.extend(if_present(reply.await)?.map(|data| (names.clone(), data)));
            }
            Ok(found)
        })?;
        let read = |((name, path), data): ((_, String), _)| {
            Ok((name, Record::or_blank(record(&path, data))?))
        };
        found.into_iter().map(read).collect()
    }

    /// ZooKeeper shows its clock only in the time of a write, so `PATH/clock` is there to be written.
    fn read_clock(&self, may_create: bool) -> Result<Option<SystemTime>, Error> {
        let path = format!("{}/clock", self.root);
        let stat = self.run(async |client, _| {
            let stat = if_present(client.set_data(&path, &[], None).await)?;
            if stat.is_some() || !may_create {
                return Ok(stat);
            }
            make_folder(client, &path).await?;
            client.set_data(&path, &[], None).await.map(Some)
        })?;
        Ok(stat
            .map(|stat| UNIX_EPOCH + Duration::from_millis(u64::try_from(stat.mtime).unwrap_or(0))))
    }

    fn folder(&self, namespace: &str) -> String {
        format!("{}/ns-{}", self.root, escape(namespace))
    }
}

impl Backend for ZooKeeper {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        let path = format!("{}/{}", self.folder(namespace), escape(key));
        let found = self.run(async |client, _| {
            // A follower may lag behind the leader until it is told to catch up.
            if_present(client.sync(&self.root).await)?;
            if_present(client.get_data(&path).await)
        })?;
        found.map(|found| record(&path, found)).transpose()
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let folder = self.folder(namespace);
        self.read_children(&folder, |child| Some((unescape(child)?, format!("{folder}/{child}"))))
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let folder = self.folder(namespace);
        let path = format!("{folder}/{}", escape(key));
        // ZooKeeper compares versions only, so the value is compared just before.
        if expected.is_some() && self.get(namespace, key)?.as_ref() != expected {
            return Ok(None);
        }
        let version = match expected.map(|old| u32::try_from(old.version)).transpose() {
            // To ZooKeeper this is -1, which would make the write unconditional.
            Ok(Some(u32::MAX)) => {
                return Err(problem(format_args!("{path} has used up its 2^32 versions")));
            }
            Ok(version) => version.map(u32::cast_signed),
            Err(_) => return Ok(None),
        };
        self.run(async |client, is_retry| {
            let written = match version {
                Some(_) => client.set_data(&path, value.as_bytes(), version).await,
                None => match client.create(&path, value.as_bytes(), &PERSISTENT).await {
                    Err(ZkError::NoNode) => {
                        make_folder(client, &folder).await?;
                        client.create(&path, value.as_bytes(), &PERSISTENT).await
                    }
                    created => created,
                }
                .map(|(stat, _)| stat),
            };
            match written {
                Ok(stat) => Ok(Some(stat.version.cast_unsigned().into())),
                // On a retry the conflict may be with our own first try, so the outcome is unknown.
                Err(ZkError::BadVersion | ZkError::NodeExists | ZkError::NoNode) if !is_retry => {
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        })
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        self.read_clock(true)
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let pick = |child: &str| {
            let namespace = unescape(child.strip_prefix("ns-")?)?;
            Some((namespace, format!("{}/{child}/{}", self.root, escape(key))))
        };
        self.read_children(&self.root, pick).map(Some)
    }

    fn peek_now(&self) -> Result<Option<SystemTime>, Error> {
        self.read_clock(false)
    }

    fn check_server(&self, _is_fenced: bool) -> Result<Vec<Finding>, Error> {
        let acls = self.run(async |client, _| if_present(client.get_acl(&self.root).await))?;
        let needed = [Permission::READ, Permission::WRITE, Permission::CREATE];
        let allows = |acl: &Acl| {
            acl.scheme() != "digest" && needed.iter().all(|&it| acl.permission().has(it))
        };
        let access = match acls {
            None => Finding::warning("tables", "the path does not exist yet; check its spelling"),
            Some((acls, _)) if acls.iter().any(allows) => {
                Finding::ok("privileges", "the path can be read and written")
            }
            Some(_) => Finding::danger(
                "privileges",
                "the path's ACL must allow read, write and create without a log-in",
            ),
        };
        Ok(vec![
            Finding::warning(
                "durability",
                "a client cannot see the servers' settings; make sure that forceSync is left on",
            ),
            access,
        ])
    }
}

/// Creates a znode and whichever of its parents are missing. Those that exist are left alone, since
/// we may have no right to create anything beside them.
async fn make_folder(client: &Client, path: &str) -> Result<(), ZkError> {
    for end in path.match_indices('/').map(|(at, _)| at).skip(1).chain([path.len()]) {
        if client.check_stat(&path[..end]).await?.is_none() {
            match client.create(&path[..end], &[], &PERSISTENT).await {
                Ok(_) | Err(ZkError::NodeExists) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

/// The client runs on a reactor that is shared by the whole process. A child of `fork` inherits
/// that without its thread, and would wait for ever or take its parent's events.
fn check_not_forked() -> Result<(), Error> {
    static FIRST_USER: OnceLock<Process> = OnceLock::new();
    let process = Process::current()?;
    if *FIRST_USER.get_or_init(|| process) == process {
        return Ok(());
    }
    let message = "ZooKeeper's client cannot run in a child of a process that has used it; \
                   use ZooKeeper only after the fork";
    Err(Error::new(ErrorKind::Forked, message))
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
