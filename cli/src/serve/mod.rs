//! `rimeid serve`: IDs and segment values over HTTP.
//!
//! `setup` turns the flags into a `Service`, `connections` keeps the limits, and `routes` hands each
//! request to `api`, `leaf`, `prometheus` or `page`. Values come from `ids` and `segments`.

mod api;
mod auth;
mod connections;
mod failure;
mod ids;
mod keys;
mod leaf;
mod metrics;
mod page;
mod prometheus;
mod properties;
mod reply;
mod routes;
mod segments;
mod service;
mod setup;

use std::{io::Write, sync::Arc};

use tokio::net::{TcpListener, TcpSocket};
use tracing::{Level, info, warn};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    args::serve::Args,
    output::{Out, Result},
};

pub fn run(args: &Args, out: &mut Out) -> Result {
    let log =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(std::io::stderr);
    let ours = Targets::new().with_target("rimeid", Level::INFO);
    tracing_subscriber::registry().with(log.log_internal_errors(false)).with(ours).try_init()?;

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(args, out));
    // A call to a store that hangs must not keep the process from ending.
    runtime.shutdown_background();
    outcome
}

async fn serve(args: &Args, out: &mut Out) -> Result {
    let mut signals = Signals::new()?;
    let setup = setup::Setup::new(args)?;
    // A port that is taken should show before any wait for a node.
    let listener =
        listen(args).map_err(|error| format!("cannot listen on {}: {error}", args.listen))?;
    let service = tokio::select! {
        service = setup.start() => Arc::new(service?),
        () = signals.next() => return Ok(()),
    };
    let address = listener.local_addr()?;
    info!(%address, layout = %service.layout, "listening");
    // This line is for a script that gave port 0. Nobody has to read it.
    let _ = writeln!(out, "listening on http://{address}").and_then(|()| out.flush());

    let open = tokio::spawn({
        let (service, limits) = (service.clone(), connections::Limits::new(args));
        connections::serve(listener, service, limits, async move { signals.next().await })
    });
    open.await?;
    // Every ID that was given out is good whether or not the node can be given back.
    if let Some(ids) = &service.ids
        && let Err(error) = ids.generator.close_async().await
    {
        warn!(%error, "the node could not be released, and is free when its lease ends");
    }
    info!("stopped");
    Ok(())
}

fn listen(args: &Args) -> std::io::Result<TcpListener> {
    let socket = if args.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(args.listen)?;
    // The usual queue of 128 would drop some of a fleet's connections when they come at once.
    socket.listen(1024)
}

/// SIGTERM and Ctrl-C.
struct Signals(#[cfg(unix)] [tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(not(unix))]
impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self())
    }

    async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
