//! What rank 0 finds when it opens a file, as it travels to the others.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pinc_comm::internal::{Reader, Writer};

use crate::plan::Site;
use crate::storage::{Medium, Striping};

/// The file's first bytes follow it.
#[derive(Debug)]
pub(super) struct Briefing {
    pub(super) hints: Vec<(String, String)>,
    pub(super) fill: bool,
    pub(super) site: Site,
    pub(super) file_len: u64,
    /// Where the file is until it is closed; empty unless it is created atomically.
    pub(super) draft: PathBuf,
}

impl Briefing {
    pub(super) fn encode(&self, header: &[u8]) -> Vec<u8> {
        let mut out = Writer::default();
        out.index(self.hints.len());
        self.hints.iter().for_each(|(key, value)| _ = out.text(key).text(value));
        let Site { medium, striping, one_kernel } = self.site;
        out.number(self.fill.into())
            .number(medium as u64)
            .number(striping.size)
            .number(striping.count)
            .number(one_kernel.into());
        out.number(self.file_len).bytes(self.draft.as_os_str().as_bytes()).0.extend(header);
        out.0
    }

    /// Leaves those bytes in `message`.
    pub(super) fn decode(message: &mut Vec<u8>) -> Option<Self> {
        let mut input = Reader(message);
        let briefing = Self {
            hints: input.list(|input| Some((input.text()?.into(), input.text()?.into())))?,
            fill: input.number()? != 0,
            site: Site {
                medium: *Medium::ALL.get(input.index()?)?,
                striping: Striping { size: input.number()?, count: input.number()? },
                one_kernel: input.number()? != 0,
            },
            file_len: input.number()?,
            draft: OsStr::from_bytes(input.bytes()?).into(),
        };
        message.drain(..message.len() - input.0.len());
        Some(briefing)
    }
}
