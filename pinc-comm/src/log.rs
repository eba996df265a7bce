//! Lines on standard error, at the level that `PINC_LOG` sets.

use std::fmt;
use std::io::Write;
use std::sync::LazyLock;

use crate::text::Escaped;

/// How much is said. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing.
    Off,
    /// What the user should look into; the default.
    Warn,
    /// A summary of each file.
    Info,
    /// Each collective transfer.
    Debug,
}

static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let name = std::env::var_os("PINC_LOG").unwrap_or_default();
    match name.to_string_lossy().to_lowercase().as_str() {
        // Errors are returned, never logged.
        "off" | "error" => Level::Off,
        "" | "warn" => Level::Warn,
        "info" => Level::Info,
        "debug" | "trace" => Level::Debug,
        other => {
            let other = Escaped(other);
            print(format!("pinc: PINC_LOG is `{other}`; it takes off, warn, info or debug\n"));
            Level::Warn
        }
    }
});

/// Whether lines of this level are printed.
pub fn log_enabled(level: Level) -> bool {
    level <= *LEVEL
}

/// Prints a line on behalf of `rank`.
pub fn log(level: Level, rank: usize, message: fmt::Arguments<'_>) {
    if log_enabled(level) {
        print(format!("pinc[{rank}]: {}\n", Escaped(message)));
    }
}

/// One write, so that the lines of different ranks do not mix.
fn print(line: String) {
    let _ = std::io::stderr().write_all(line.as_bytes());
}
