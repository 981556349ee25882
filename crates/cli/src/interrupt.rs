//! Ending a process that is waiting on a database, so that its query does not go on without it.

use std::sync::Once;

use crate::{Exit, output, server};

/// From now on, SIGINT and SIGTERM call [`exit`], unless they are ignored.
pub fn watch() {
    on_signal(|| {
        output::error("the run was cancelled");
        exit()
    });
}

/// For a server's child. Ctrl-C and systemd signal it too, and how long it may go on is for the server to say.
pub fn ignore() {
    on_signal(|| {});
}

fn on_signal(act: fn()) {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            std::thread::spawn(move || {
                runtime.block_on(server::stopped());
                act();
            });
        }
    });
}

pub fn exit() -> ! {
    hallmark_pushdown::stop();
    std::process::exit(Exit::CouldNotRun as i32)
}
