//! `pinc check`: damage and oddities, and the repair of a record count or an interrupted change.

use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pinc_core::internal::{Examination, Finding, Repair, tools};
use pinc_core::{Options, World};
use serde_json::{Value as Json, json};

use crate::output::{self, print, say};
use crate::{ERROR, FINDING, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The files to check
    #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Finish a change that was interrupted, and count the records that the file holds
    #[arg(long)]
    repair: bool,

    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let check = if arguments.json { check_as_json } else { check_as_text };
    let statuses = arguments.files.iter().map(|path| match check(path, arguments.repair) {
        Ok(true) => 0,
        Ok(false) => FINDING,
        Err(error) => {
            say(error);
            ERROR
        }
    });
    Ok(statuses.max().unwrap_or(0))
}

/// Examines the file. If `may_repair`, an interrupted change is finished first.
fn examine(
    path: &Path,
    may_repair: bool,
    tell: impl Fn(&str) -> Result<()>,
) -> Result<Examination> {
    let found = tools::examine(path)?;
    if !(found.is_interrupted && may_repair) {
        return Ok(found);
    }
    tell("will finish the change that was interrupted")?;
    Options::new().hint("only_writer", true).append(&World::single()?, path)?.close()?;
    Ok(tools::examine(path)?)
}

/// Tells whether the file is sound in the end.
fn check_as_text(path: &Path, may_repair: bool) -> Result<bool> {
    let name = path.display();
    let tell = |what: &str| print(&output::lines([format_args!("{name}: {what}")]));
    let found = examine(path, may_repair, tell)?;
    for (kind, findings) in [("note", &found.notes), ("damage", &found.damage)] {
        for Finding { offset, message } in findings {
            let place = offset.map_or(String::new(), |offset| format!(" at byte {offset}"));
            tell(&format!("{kind}{place}: {message}"))?;
        }
    }
    let is_sound = found.damage.is_empty();
    match (&found.repair, found.format) {
        (Some(repair), _) if may_repair => {
            tell(&format!("will {}", describe(repair)))?;
            mend(path, repair)?;
            return tell("repaired").map(|()| true);
        }
        (Some(repair), _) => tell(&format!("damaged; --repair would {}", describe(repair))),
        (None, None) if found.is_interrupted => tell("damaged; --repair would finish the change"),
        (None, Some(format)) if is_sound => tell(&format!("a sound {format} file")),
        _ if may_repair => tell("damaged, and left as it is: --repair cannot mend this"),
        _ => tell("damaged"),
    }?;
    Ok(is_sound)
}

fn check_as_json(path: &Path, may_repair: bool) -> Result<bool> {
    let tell = |what: &str| {
        say(format_args!("{}: {what}", path.display()));
        Ok(())
    };
    let Examination { format, damage, notes, repair, is_interrupted } =
        examine(path, may_repair, tell)?;
    let repaired = repair.as_ref().filter(|_| may_repair);
    if let Some(repair) = repaired {
        tell(&format!("will {}", describe(repair)))?;
        mend(path, repair)?;
    }
    let list = |findings: &[Finding]| {
        Json::from_iter(
            findings.iter().map(|it| json!({"offset": it.offset, "message": it.message})),
        )
    };
    let is_sound = damage.is_empty() || repaired.is_some();
    print(&output::json(&json!({
        "path": path.to_string_lossy(),
        "format": format.map(|it| it.to_string()),
        "sound": is_sound,
        "interrupted": is_interrupted,
        "damage": list(&damage),
        "notes": list(&notes),
        "repair": repair.map(|it| json!({"from": it.counted, "to": it.whole, "done": may_repair})),
    })))?;
    Ok(is_sound)
}

fn describe(Repair { counted, whole, offset, bytes }: &Repair) -> String {
    let (len, verb) = (bytes.len(), if whole < counted { "lower" } else { "raise" });
    format!("{verb} the record count from {counted} to {whole}: {len} bytes at byte {offset}")
}

fn mend(path: &Path, repair: &Repair) -> Result<()> {
    let failed = |why: &dyn std::fmt::Display| format!("repairing {}: {why}", path.display());
    let file = OpenOptions::new().write(true).open(path).map_err(|error| failed(&error))?;
    // Another program, such as a download, may still be writing the file.
    if tools::examine(path)?.repair.as_ref() != Some(repair) {
        return Err(failed(&"the file has just changed, so it is left as it is").into());
    }
    let written = file.write_all_at(&repair.bytes, repair.offset).and_then(|()| file.sync_data());
    Ok(written.map_err(|error| failed(&error))?)
}
