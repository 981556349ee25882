//! The `hallmark` binary.

fn main() -> std::process::ExitCode {
    hallmark_cli::run(std::env::args_os().collect()).into()
}
