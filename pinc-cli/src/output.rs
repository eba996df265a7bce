//! What the commands print.

use std::fmt::Display;
use std::io::{self, Write};

use pinc_comm::internal::{Escaped, drives_terminals};
use serde_json::Value as Json;

use crate::Result;

/// One line on standard error, in one write, as the ranks share it.
pub(crate) fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("pinc: {}\n", Escaped(message)).as_bytes());
}

/// Writes to standard output. A closed pipe is no error.
pub(crate) fn print(text: &[u8]) -> Result<()> {
    print_with(|out| out.write_all(text))
}

/// The same for text of any length. `write` may pass on a failure of its own by [`io::Error::other`].
pub(crate) fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::Other => Err(error.into()),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("writing to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Joins the lines, and escapes their control characters.
pub(crate) fn lines(lines: impl IntoIterator<Item = impl Display>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| format!("{}\n", Escaped(line)).into_bytes()).collect()
}

/// One line of JSON. The control characters that JSON allows are escaped too.
pub(crate) fn json(value: &Json) -> Vec<u8> {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if drives_terminals(c) { line += &format!("\\u{:04x}", c as u32) } else { line.push(c) }
    }
    (line + "\n").into_bytes()
}

pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Items with commas between them.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
