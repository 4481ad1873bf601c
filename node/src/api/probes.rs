//! Probes and metrics, over plain HTTP on a port of their own.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Api;
use super::gauges::register_gauges;
use crate::peer::Condition;

/// The port asks for no token, so however often it is asked, the store is asked at most this often.
const FRESH_FOR: Duration = Duration::from_millis(500);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers `/healthz`, `/readyz` and `/metrics`. It is served before its node exists, which may take long.
#[derive(Clone, Default)]
pub struct Ops(Arc<Shared>);

#[derive(Default)]
struct Shared {
    node: OnceLock<Api>,
    latest: Mutex<Option<(Instant, String)>>,
}

impl Ops {
    /// Reports on this node from now on.
    pub(crate) fn attach(&self, api: Api) {
        self.0.node.get_or_init(|| api);
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get(async || "alive\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        axum::serve(listener, routes.with_state(self)).await
    }

    /// Readiness does not depend on owning partitions, since any node forwards.
    fn readiness(&self) -> Result<(), String> {
        let Some(api) = self.0.node.get() else { return Err("starting\n".to_owned()) };
        let condition = *api.cluster.condition.borrow();
        match condition {
            Condition::Serving => Ok(()),
            Condition::Leaving => Err("leaving\n".to_owned()),
            Condition::CutOff => {
                Err(format!("cut off from the store: {}\n", api.cluster.cut_off_cause.lock()))
            }
        }
    }

    async fn render(&self) -> String {
        let (mut registry, ready) = (Registry::with_prefix("tassel"), Gauge::<i64>::default());
        ready.set(self.readiness().is_ok().into());
        registry.register("ready", "Whether this node takes calls", ready);
        if let Some(api) = self.0.node.get() {
            register_gauges(api, &mut registry).await;
            api.metrics.register(&mut registry);
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

async fn readiness(State(ops): State<Ops>) -> impl IntoResponse {
    ops.readiness().map(|()| "ready\n").map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn metrics(State(ops): State<Ops>) -> impl IntoResponse {
    let mut latest = ops.0.latest.lock().await;
    let (_, text) = match latest.take().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
        Some(fresh) => latest.insert(fresh),
        None => {
            let text = ops.render().await;
            latest.insert((Instant::now(), text))
        }
    };
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text.clone())
}
