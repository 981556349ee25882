//! Accepts HTTP connections, and closes idle ones.

use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

/// Serves until `closing` changes or is dropped, and then until the requests under way have been answered.
pub async fn serve(
    mut listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    idle: Duration,
    mut closing: watch::Receiver<()>,
) {
    // With the usual soft limit of 1,024, idle connections could leave the database no file descriptors.
    let _ = rlimit::increase_nofile_limit(65_536);
    let mut connections = JoinSet::new();
    loop {
        let stream = tokio::select! {
            (stream, _) = Listener::accept(&mut listener) => stream,
            Some(_) = connections.join_next() => continue,
            _ = closing.changed() => break,
        };
        let (tls, router, mut closing) = (tls.clone(), router.clone(), closing.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return answer(stream, router, idle, closing).await };
            let secured = tokio::select! {
                handshake = tokio::time::timeout(idle, tls.accept(stream)) => handshake,
                _ = closing.changed() => return,
            };
            if let Ok(Ok(stream)) = secured {
                answer(stream, router, idle, closing).await;
            }
        });
    }
    drop(listener);
    connections.join_all().await;
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    idle: Duration,
    mut closing: watch::Receiver<()>,
) {
    let (mut builder, service) = (http1::Builder::new(), TowerToHyperService::new(router));
    let connection =
        builder.timer(TokioTimer::new()).header_read_timeout(idle).serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
