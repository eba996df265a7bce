//! pinc's warnings and notes. They go to the program's logger, by the `log` crate and with the
//! target `pinc`. With no logger they go to standard error, at the level that `PINC_LOG` sets.

use std::fmt;
use std::io::Write;
use std::sync::LazyLock;

pub use ::log::Level;
use ::log::LevelFilter;

use crate::text::Escaped;

static OWN_LEVEL: LazyLock<LevelFilter> = LazyLock::new(|| {
    let name = std::env::var_os("PINC_LOG").filter(|name| !name.is_empty());
    let name = name.map_or("warn".into(), |name| name.to_string_lossy().into_owned());
    name.parse().unwrap_or_else(|_| {
        print(format!(
            "pinc: PINC_LOG is `{}`; it takes off, warn, info or debug\n",
            Escaped(name)
        ));
        LevelFilter::Warn
    })
});

/// The level that `PINC_LOG` asks for.
pub fn own_log_level() -> LevelFilter {
    *OWN_LEVEL
}

/// A library may not install a logger: the program's own attempt would then fail.
fn has_logger() -> bool {
    ::log::max_level() != LevelFilter::Off
}

/// Whether lines of this level are wanted.
pub fn log_enabled(level: Level) -> bool {
    if has_logger() { ::log::log_enabled!(target: "pinc", level) } else { level <= *OWN_LEVEL }
}

/// Logs a line on behalf of `rank`.
pub fn log(level: Level, rank: usize, message: fmt::Arguments<'_>) {
    if has_logger() {
        ::log::log!(target: "pinc", level, "pinc[{rank}]: {}", Escaped(message));
    } else if level <= *OWN_LEVEL {
        print(format!("pinc[{rank}]: {}\n", Escaped(message)));
    }
}

/// One write, so that the lines of different ranks do not mix.
fn print(line: String) {
    let _ = std::io::stderr().write_all(line.as_bytes());
}
