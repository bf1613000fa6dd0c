//! Requests to the API server: credentials, throttling and errors.

use std::{
    env, iter,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant, SystemTime},
};

use k8s_openapi::{jiff::fmt::rfc2822::DateTimeParser, serde::de::DeserializeOwned};
use kube::{
    Client, Config,
    client::{AuthError, Body},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
    core::Status,
};

use crate::{
    store::io::{Io, failed, problem},
    sys::thread::lock,
    value::error::Error,
};

pub(super) struct Api {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    /// The one that was read first. `kubectl config use-context` must not move a running store.
    config: OnceLock<Config>,
    client: Arc<Mutex<Option<Client>>>,
    connecting: Arc<tokio::sync::Mutex<()>>,
    io: Io,
}

pub(super) struct Reply {
    pub(super) status: u16,
    /// The server's time, rounded down to a second.
    pub(super) date: Option<SystemTime>,
    body: Vec<u8>,
}

impl Api {
    pub(super) fn new(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (config, client, connecting) = Default::default();
        Ok(Self { kubeconfig, context, config, client, connecting, io: Io::with_thread(timeout)? })
    }

    /// Sends a request, and again if it was throttled or its token was old. The server has done
    /// nothing in either case. After any other failure of a write, the outcome is unknown.
    pub(super) fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply, Error> {
        let start = Instant::now();
        let mut has_new_token = false;
        let outcome = self.io.run(async || {
            loop {
                let request = http::Request::builder().method(method).uri(path);
                let request = request
                    .header("content-type", "application/json")
                    .body(Body::from(body.to_vec()));
                let response =
                    self.client().await?.send(request.map_err(failed)?).await.map_err(describe)?;
                let (head, body) = response.into_parts();
                let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
                let pause = Duration::from_secs(
                    header("retry-after").and_then(|it| it.parse().ok()).unwrap_or(1),
                );
                match head.status.as_u16() {
                    // A new client reads the token's file again, or runs the log-in's program again.
                    401 if !std::mem::replace(&mut has_new_token, true) => {
                        *lock(&self.client) = None
                    }
                    429 if pause < self.io.timeout.saturating_sub(start.elapsed()) => {
                        tokio::time::sleep(pause.max(Duration::from_millis(50))).await;
                    }
                    429 => return Err(problem("the API server is throttling our requests")),
                    status => {
                        let date = header("date")
                            .and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
                        let body = body.collect_bytes().await.map_err(describe)?.into();
                        return Ok(Reply { status, date: date.map(SystemTime::from), body });
                    }
                }
            }
        });
        // A connection that has gone silent must not be used again.
        outcome.inspect_err(|_| *lock(&self.client) = None)
    }

    async fn client(&self) -> Result<Client, Error> {
        let one_at_a_time = self.connecting.clone().lock_owned().await;
        if let Some(client) = lock(&self.client).clone() {
            return Ok(client);
        }
        // It is read again, since its certificates may have been rotated.
        let mut config = match (self.load_config().await, self.config.get()) {
            (Ok(now), Some(first)) if now.cluster_url == first.cluster_url => now,
            (_, Some(first)) => first.clone(),
            (now, None) => now.map(|now| self.config.get_or_init(|| now).clone())?,
        };
        // kube's own retries would send a write again after an unknown outcome.
        config.default_retry = false;
        // This may run a slow log-in program. If the call times out, the next one gets the client.
        let slot = self.client.clone();
        let built = tokio::task::spawn_blocking(move || {
            let _one_at_a_time = one_at_a_time;
            let client = Client::try_from(config).map_err(describe)?;
            Ok(lock(&slot).insert(client).clone())
        });
        built.await.map_err(failed)?
    }

    /// In a pod this is its service account, unless a kubeconfig is asked for.
    async fn load_config(&self) -> Result<Config, Error> {
        let is_set = |variable| env::var_os(variable).is_some_and(|value| !value.is_empty());
        let wants_file =
            self.kubeconfig.is_some() || self.context.is_some() || is_set("KUBECONFIG");
        if is_set("KUBERNETES_SERVICE_HOST") && !wants_file {
            return Config::incluster().map_err(|error| {
                Error::config(format_args!("cannot use the pod's service account: {error}"))
            });
        }
        let unusable = |error| match error {
            // The parser's message would quote the file, which holds secrets.
            KubeconfigError::Parse(_) => Error::config("the kubeconfig is not valid"),
            error => Error::config(format_args!("cannot use the kubeconfig: {error}")),
        };
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(file.map_err(unusable)?, &options).await.map_err(unusable)
    }
}

impl Reply {
    /// The body of a success. `verb` is the permission that the request needs.
    pub(super) fn read<T: DeserializeOwned>(&self, verb: &str) -> Result<T, Error> {
        if matches!(self.status, 200 | 201) {
            return serde_json::from_slice(&self.body).map_err(|error| {
                problem(format_args!("cannot read the reply to {verb}: {error}"))
            });
        }
        let message =
            serde_json::from_slice(&self.body).map_or(String::new(), |it: Status| it.message);
        Err(match self.status {
            401 => problem("the API server does not accept the credentials"),
            403 => problem(format_args!("the verb `{verb}` on leases is forbidden: {message}")),
            status => problem(format_args!("{verb} failed with status {status}: {message}")),
        })
    }
}

/// The innermost cause says the most.
fn describe(error: kube::Error) -> Error {
    let causes: Vec<_> =
        iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).collect();
    // These errors would show what a log-in program printed, or a proxy's password.
    let is_secret = |error: &AuthError| {
        !matches!(error, AuthError::ReadTokenFile(..) | AuthError::AuthExecStart(_))
    };
    if causes.iter().any(|cause| cause.downcast_ref().is_some_and(is_secret)) {
        return problem("the kubeconfig's log-in failed; try it with kubectl");
    }
    if let kube::Error::ProxyProtocolDisabled { .. }
    | kube::Error::ProxyProtocolUnsupported { .. } = error
    {
        return Error::config(
            "the proxy in the kubeconfig or in HTTPS_PROXY must be an http:// one",
        );
    }
    problem(format_args!("cannot reach the API server: {}", causes[causes.len() - 1]))
}
