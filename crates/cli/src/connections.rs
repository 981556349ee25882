//! Accepts HTTP connections, and closes idle ones.

use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Serves until `closing` changes or is dropped, and then until the requests under way have been answered.
pub async fn serve(mut listener: TcpListener, router: Router, idle: Duration, mut closing: watch::Receiver<()>) {
    // With the usual soft limit of 1,024, idle connections could leave the database no file descriptors.
    let _ = rlimit::increase_nofile_limit(65_536);
    let mut connections = JoinSet::new();
    loop {
        let stream = tokio::select! {
            (stream, _) = Listener::accept(&mut listener) => stream,
            Some(_) = connections.join_next() => continue,
            _ = closing.changed() => break,
        };
        let (service, mut closing) = (TowerToHyperService::new(router.clone()), closing.clone());
        connections.spawn(async move {
            let mut builder = http1::Builder::new();
            let connection = builder
                .timer(TokioTimer::new())
                .header_read_timeout(idle)
                .serve_connection(TokioIo::new(stream), service);
            let mut connection = std::pin::pin!(connection);
            tokio::select! {
                _ = connection.as_mut() => return,
                _ = closing.changed() => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        });
    }
    drop(listener);
    connections.join_all().await;
}
