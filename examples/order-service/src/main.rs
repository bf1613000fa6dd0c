//! An order service: a leased node, typed public IDs, a readiness probe and a graceful shutdown.
//!
//! `DATABASE_URL=postgres://.. RIMEID_STORE=postgres://.. cargo run -p order-service`. The two can
//! be one database. Any number of copies can run at once, with the same configuration.

use std::{env, error::Error, fmt::Display};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use rimeid::{Config, global};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

rimeid::define_id!(OrderId, prefix = "ord");

#[derive(Deserialize)]
struct NewOrder {
    item: String,
}

#[derive(Serialize)]
struct Order {
    id: OrderId,
    item: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let pool = PgPool::connect(&env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL")?).await?;
    // A real service would have migrations. The lock lets several copies start together.
    let schema = "SELECT pg_advisory_xact_lock(1); CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, item TEXT NOT NULL)";
    sqlx::raw_sql(schema).execute(&pool).await?;

    // The node is given back when `main` returns. The feature `tracing` logs the events.
    global::install(Config::from_env()?.build()?)?;

    let routes = Router::new()
        .route("/orders", post(create))
        .route("/orders/{id}", get(show))
        .route("/ready", get(ready))
        .with_state(pool);
    let listener =
        tokio::net::TcpListener::bind(env::var("LISTEN").as_deref().unwrap_or("127.0.0.1:3000"))
            .await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes).with_graceful_shutdown(stop_signal()).await?)
}

async fn create(
    State(pool): State<PgPool>,
    Json(new): Json<NewOrder>,
) -> Result<(StatusCode, Json<Order>), StatusCode> {
    let order = Order { id: OrderId::generate().map_err(unavailable)?, item: new.item };
    let insert = sqlx::query("INSERT INTO orders (id, item) VALUES ($1, $2)");
    insert.bind(order.id).bind(&order.item).execute(&pool).await.map_err(unavailable)?;
    Ok((StatusCode::CREATED, Json(order)))
}

async fn show(
    State(pool): State<PgPool>,
    Path(id): Path<OrderId>,
) -> Result<Json<Order>, StatusCode> {
    let select = sqlx::query_scalar("SELECT item FROM orders WHERE id = $1");
    let item = select.bind(id).fetch_optional(&pool).await.map_err(unavailable)?;
    Ok(Json(Order { id, item: item.ok_or(StatusCode::NOT_FOUND)? }))
}

/// Fails while a third of the lease is still left, so traffic moves away before IDs run out.
async fn ready() -> StatusCode {
    let is_ready = global::get().is_ok_and(|ids| ids.status().ready);
    if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

fn unavailable(error: impl Display) -> StatusCode {
    eprintln!("request failed: {error}");
    StatusCode::SERVICE_UNAVAILABLE
}

async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
        return;
    }
    let _ = tokio::signal::ctrl_c().await;
}
