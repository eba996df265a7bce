//! From a file that all ranks have to a container.

use std::sync::Mutex;

use pinc_comm::internal::{Level, Session};

use super::{Classic, Commit, OtherWriters, header, relocate};
use crate::Result;
use crate::dataset::{Model, Opened};
use crate::format::{Format, Header, decode};
use crate::hints::Hints;
use crate::storage::Access;
use crate::transfer::{Io, announce, announce_status};

/// What a file starts out as.
pub(crate) fn empty_file(format: Format) -> Vec<u8> {
    Header { format, ..Header::default() }.encode(0)
}

/// Reads the header of a file that is to be written, and first mends what a killed job has left.
/// Also gives the file's length, and whether it has another writer.
fn take_over(session: &Session<'_>, io: &Io, hints: &Hints) -> Result<((Header, u64), bool)> {
    let mut held = None;
    let others = announce(session, || {
        held = Some(io.hold(session.world().timeout())?);
        Ok(Vec::from_iter(io.has_other_writers().then_some(1)))
    })?;
    let is_alone = io.tuning.site.storage.locks || hints.only_writer;
    io.under_roots_mutex(|| relocate::resume(session, io, is_alone))?;
    let (header, file_len) = header::read_together(session, io)?;
    header.verify(true)?;
    announce_status(session, || header::end_streaming(io, &header).and(io.flush()))?;
    Ok(((header, file_len), !others.is_empty()))
}

impl Classic {
    /// Collective.
    pub(crate) fn open(session: &Session<'_>, opened: Opened) -> Result<Self> {
        let Opened { path, access, file_system, io, draft, hints, format, fill } = opened;
        let creates = matches!(access, Access::Create | Access::CreateNew);
        let ((header, file_len), has_other_writers) = match access {
            Access::Read => (header::read_together(session, &io)?, false),
            Access::Write => take_over(session, &io, &hints)?,
            _ => {
                let mut bytes = empty_file(format);
                let len = bytes.len() as u64;
                ((decode(&mut bytes, len, &mut |_, _| Ok(()))?, len), false)
            }
        };
        let full_len = header.sections.file_len(header.records);
        let missing = full_len.saturating_sub(file_len.max(header.sections.fixed.start));
        let model = Model::new(session, path, (access, fill), hints, header);
        let this = Self {
            absolute_path: std::path::absolute(&model.path).unwrap_or_else(|_| model.path.clone()),
            name_is_fresh: creates && draft.is_none(),
            draft,
            file_system,
            io,
            defers_flush: model.hints.defers_flush == Some(true),
            is_new: creates,
            may_defer_fill: false,
            unfilled_vars: Vec::new(),
            is_durable: !creates,
            commit: Commit::new(&model.header),
            others: OtherWriters::new(file_len, has_other_writers),
            watch: super::watch::Watch::new(file_len),
            wrote_alone: false.into(),
            known_len: file_len.into(),
            reading: Mutex::new(()),
            process: std::process::id(),
            closed: false,
            model,
        };
        if access == Access::Write && session.world().rank() == 0 && missing >= 4 {
            let warning =
                format!("the file is {missing} bytes short; if it grows, they will read as zeros");
            this.log(Level::Warn, warning);
        }
        Ok(this)
    }
}
