//! `pinc profile`: where a job's time went.

mod advice;
mod summary;
mod text;
mod trace;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::ValueHint::FilePath;
use pinc_core::internal::profile;

use self::summary::Summary;
use crate::{Result, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The file that PINC_PROFILE has named
    #[arg(value_hint = FilePath)]
    path: PathBuf,

    /// Also write a timeline in Chrome's trace format, which ui.perfetto.dev shows
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    trace: Option<PathBuf>,

    /// Show this many of the costliest calls
    #[arg(long, value_name = "N", default_value_t = 10)]
    show: usize,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let path = arguments.path.display();
    let parts =
        profile::read(&arguments.path).map_err(|error| format!("reading {path}: {error}"))?;
    let ranks = summary::by_rank(&parts);
    if ranks.is_empty() {
        let why = "a rank adds its part when it exits or gets SIGTERM, if it has opened a file";
        return Err(format!("{path} has no report yet; {why}").into());
    }
    if let Some(trace) = &arguments.trace {
        if trace
            .canonicalize()
            .is_ok_and(|it| arguments.path.canonicalize().is_ok_and(|own| it == own))
        {
            return Err(format!("the timeline would replace the profile {path}").into());
        }
        let write = || {
            let mut out = BufWriter::new(File::create(trace)?);
            trace::write(&mut out, &ranks).and(out.flush())
        };
        write().map_err(|error| format!("writing {}: {error}", trace.display()))?;
    }
    let mut summary = Summary::of(&ranks);
    let advice = advice::of(&summary);
    summary.calls.truncate(arguments.show);
    output::print(&match arguments.json {
        true => {
            let mut json = serde_json::to_value(&summary)?;
            json["advice"] = advice.into();
            output::json(&json)
        }
        false => output::lines(text::lines(&summary, &advice)),
    })?;
    Ok(0)
}
