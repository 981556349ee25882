//! Results go to standard output; messages and progress go to standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Prints text that may have ANSI styles.
pub fn styled(text: &str) -> Result<()> {
    finish(anstream::stdout().lock().write_all(text.as_bytes()))
}

/// Prints a document exactly as it is.
pub fn document(text: &str) -> Result<()> {
    finish(std::io::stdout().lock().write_all(text.as_bytes()))
}

pub fn error(message: &str) {
    anstream::eprintln!("{RED}error{RED:#}: {}", printable(message));
}

pub fn note(message: &str) {
    anstream::eprintln!("{BOLD}note{BOLD:#}: {}", printable(message));
}

/// Escapes control characters, so that untrusted text cannot control the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, contents).with_context(|| format!("{} cannot be written", path.display()))
}

/// Like [`write_file`], and makes the file's folder.
pub fn write_within(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).with_context(|| format!("{} cannot be made", folder.display()))?;
    write_file(path, contents)
}

/// A progress bar that appears on a terminal after a short delay, and is cleared on drop.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("reading {msg} {wide_bar} {percent}% of {binary_total_bytes}");
        Self(ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    pub fn reporter(&self) -> Option<hallmark_sources::Progress> {
        let (bar, started) = (self.0.clone(), Instant::now());
        let report = move |path: &Path, done, total| {
            if started.elapsed() > Duration::from_millis(300) {
                bar.set_message(printable(&hallmark_sources::table_name(path)));
                bar.set_length(total);
                bar.set_position(done);
            }
        };
        std::io::stderr().is_terminal().then(|| Arc::new(report) as _)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Flushes standard output. A broken pipe, as with `head`, is not an error.
pub fn finish(written: std::io::Result<()>) -> Result<()> {
    match written.and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("the result cannot be written"),
        _ => Ok(()),
    }
}
