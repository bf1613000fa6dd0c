//! What the service waits for at its start, while it already answers probes.

use std::time::Duration;

use rimeid::{
    Config, ErrorKind, Event,
    store::{Finding, Severity},
};
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{ids::Ids, segments::Segments, service::Service};
use crate::output::Result;

/// Waits for a node, or, without a generator, for an answer from the store.
pub async fn run(service: &Service, config: &Config) -> Result {
    match (&service.ids, &service.segments) {
        (None, Some(segments)) => {
            reach_store(service, segments, config).await?;
            return check_leaf_database(segments, config).await;
        }
        (_, Some(segments)) if service.has_leaf_routes => {
            check_leaf_database(segments, config).await?
        }
        _ => {}
    }
    let count = service.metrics.on_event();
    let waiting = service.waiting.clone();
    let on_event = move |event: &Event| {
        count(event);
        if let Event::Waiting { reason, .. } = event {
            waiting.send_replace(Some(reason.clone()));
        }
    };
    // The builder opens the store again, so stuck keys cannot take the lease's connections.
    let generator = config.builder()?.on_event(on_event).build_async().await?;
    if let Some(ids) = &service.ids {
        let _ = ids.set(Ids::new(generator));
    }
    Ok(())
}

async fn reach_store(service: &Service, segments: &Segments, config: &Config) -> Result {
    let limit = config.get("claim_timeout").map(Config::parse_duration).transpose()?;
    let limit = limit.unwrap_or_default();
    let began = Instant::now();
    while let Err(error) = segments.keys.refresh().await {
        if error.kind() != ErrorKind::Store || began.elapsed() >= limit {
            return Err(error.into());
        }
        if service.waiting.send_replace(Some(error.to_string())).is_none() {
            warn!(kind = "waiting", "waiting for up to {limit:?}: {error}");
        }
        sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

/// The operator should learn of a table with another name, or of missing rights, before any caller does.
async fn check_leaf_database(segments: &Segments, config: &Config) -> Result {
    match segments.keys.refresh().await {
        Err(error) if error.kind() == ErrorKind::InvalidConfig => return Err(error.into()),
        // The claim says what is wrong with a store that is down.
        Err(_) => return Ok(()),
        Ok(()) => {}
    }
    let store = segments.store.clone();
    for Finding { severity, topic, message, .. } in
        spawn_blocking(move || store.check()).await?.unwrap_or_default()
    {
        match (severity, topic) {
            // Without the fence, segments need no right to the table of records.
            (Severity::Danger, "privileges") if config.get("no_fence").is_none() => {
                return Err(message.into());
            }
            (Severity::Danger, _) | (Severity::Warning, "tables") => warn!(topic, "{message}"),
            _ => {}
        }
    }
    Ok(())
}
