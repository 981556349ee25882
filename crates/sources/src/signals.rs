//! Cancels the running database query when this process is told to stop, so that the query does not outlive it.

use std::sync::Once;

/// The exit code of a command that could not run.
const CANCELLED: i32 = 2;

static WATCHING: Once = Once::new();

/// Waits for SIGINT or SIGTERM.
pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminated) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminated.recv() => (), _ = tokio::signal::ctrl_c() => () };
    }
    let _ = tokio::signal::ctrl_c().await;
}

/// Has no effect after [`ignore`].
pub(crate) fn cancel_on_signal() {
    on_signal(|| {
        eprintln!("error: the run was cancelled");
        cancel_and_exit()
    });
}

/// For the server's worker. Ctrl-C and systemd signal it too, but the server decides when it stops.
pub(crate) fn ignore() {
    on_signal(|| {});
}

/// For a program that embeds Hallmark, and handles signals itself.
pub fn leave_to_host() {
    WATCHING.call_once(|| {});
}

pub(crate) fn cancel_and_exit() -> ! {
    hallmark_pushdown::stop();
    std::process::exit(CANCELLED)
}

fn on_signal(act: fn()) {
    WATCHING.call_once(|| {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            std::thread::spawn(move || {
                runtime.block_on(stop_signal());
                act();
            });
        }
    });
}
