//! Ending a process that is waiting on a database, so that its query does not go on without it.

use std::sync::Once;

use crate::{Exit, output, server};

/// From now on, SIGINT and SIGTERM call [`exit`].
pub fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            std::thread::spawn(move || {
                runtime.block_on(server::stopped());
                output::error("the run was cancelled");
                exit()
            });
        }
    });
}

pub fn exit() -> ! {
    hallmark_pushdown::stop();
    std::process::exit(Exit::CouldNotRun as i32)
}
