//! `rimeid serve`: IDs and segment values over HTTP.
//!
//! `setup` turns the flags into a `Service`, `connections` keeps the limits, and `routes` hands each
//! request to `api`, `leaf`, `probes`, `prometheus` or `page`. Values come from `ids` and `segments`.

mod api;
mod auth;
mod batch;
mod connection;
mod connections;
mod failure;
mod ids;
mod key_table;
mod keys;
mod leaf;
mod listener;
mod log;
mod metrics;
mod page;
mod placeholders;
mod probes;
mod prometheus;
mod properties;
mod reply;
mod routes;
mod runs;
mod segments;
mod service;
mod setup;
mod signals;
mod start;

use std::{future::pending, io::Write, pin::pin, process, sync::Arc};

use tokio::sync::oneshot;
use tracing::{info, warn};

use self::{connections::Limits, metrics::Metrics, service::Service, signals::Signals};
use crate::{
    args::serve::Args,
    output::{Out, Result},
};

pub fn run(args: &Args, out: &mut Out) -> Result {
    let metrics = Arc::new(Metrics::default());
    let log = log::start(metrics.dropped_log_lines.clone())?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(args, metrics, out));
    // A call to a store that hangs must not keep the process from ending.
    runtime.shutdown_background();
    log.flush();
    outcome
}

async fn serve(args: &Args, metrics: Arc<Metrics>, out: &mut Out) -> Result {
    let mut signals = Signals::new()?;
    let (service, config) = setup::service(args, metrics)?;
    let listener = listener::bind(args.listen)
        .map_err(|error| format!("cannot listen on {}: {error}", args.listen))?;
    let address = listener.local_addr()?;
    let service = Arc::new(service);
    let (stop, stopped) = oneshot::channel();
    let open =
        tokio::spawn(connections::serve(listener, service.clone(), Limits::new(args)?, stopped));

    let run = async {
        let mut started = pin!(start::run(&service, &config));
        let has_started = tokio::select! {
            started = &mut started => started.map(|()| true)?,
            () = service.begins_to_wait() => false,
        };
        info!(%address, layout = %service.layout, "listening");
        // This line is for a script that gave port 0. Nobody has to read it.
        let _ = writeln!(out, "listening on http://{address}").and_then(|()| out.flush());
        if !has_started {
            started.await?;
        }
        pending::<Result>().await
    };
    let outcome = tokio::select! {
        failed = run => failed,
        () = signals.next() => Ok(()),
    };

    info!("stopping");
    let _ = stop.send(());
    tokio::select! {
        () = async { drop(open.await); release(&service).await } => info!("stopped"),
        // A message on standard error could hang, so the status alone tells of this.
        () = signals.next() => process::exit(1),
    }
    outcome
}

/// Every ID that was given out is good whether or not the node can be given back.
async fn release(service: &Service) {
    if let Some(generator) = service.generator()
        && let Err(error) = generator.close_async().await
    {
        warn!(%error, "the node could not be released, and is free when its lease ends");
    }
}
