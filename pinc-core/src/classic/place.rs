//! Gives requests their bytes in the file, and makes up what a short file lacks.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::Classic;
use crate::error::{Result, ensure, error};
use crate::format::Var;
use crate::hints::Missing;
use crate::plan::Footprint;
use crate::request::Request;
use crate::selection::Pattern;
use crate::transfer::Placed;
use crate::types::Scalar;

/// A variable that was never written is made up unasked up to this size, or to that of its file.
pub const MOST_MADE_UP: u64 = 64 << 20;

type List<'a> = SmallVec<[Placed<'a>; 1]>;

impl Classic {
    #[inline]
    pub(super) fn footprint(&self, var: usize, indices: Pattern) -> Footprint {
        Footprint::new(&self.header.vars[var], &self.header.sections, indices)
    }

    #[inline]
    pub(super) fn place<'a>(&self, requests: &'a [Request<'_>]) -> List<'a> {
        let place = |request: &'a Request<'_>| Placed {
            request,
            footprint: self.footprint(request.var, request.indices.clone()),
        };
        requests.iter().map(place).collect()
    }

    /// Nothing else uses these reads while their list lives.
    #[inline]
    pub(super) fn place_reads<'a>(&self, gets: &'a mut [Request<'_>]) -> List<'a> {
        let mut gets = self.place(gets);
        gets.iter_mut().for_each(|get| self.cut_to_file(get));
        gets
    }

    pub(super) fn check_readable(
        &self,
        var: usize,
        indices: &Pattern,
        allocates: bool,
    ) -> Result<()> {
        let Some(last) = indices.len().checked_sub(1).map(|last| indices.at(last)) else {
            return Ok(());
        };
        let end = self.footprint(var, Pattern::contiguous(last..last + 1)).bytes().end;
        let var = &self.header.vars[var];
        let Some((len, _)) = self.shortfall(var, end)? else { return Ok(()) };
        let size = indices.len() * var.data_type.size() as u64;
        let is_asked_for = !allocates || self.hints.missing != Missing::Error;
        ensure!(
            is_asked_for || size <= len.max(MOST_MADE_UP) || !self.is_never_written(var, len),
            Truncated,
            "it was never written, and would take {size} bytes (the hint missing=fill allows that)"
        );
        Ok(())
    }

    /// Cuts a read at the file's end, and substitutes the rest. If that is not allowed, the read
    /// itself fails later.
    #[inline]
    fn cut_to_file(&self, get: &mut Placed<'_>) {
        let var = &self.header.vars[get.var];
        if let Ok(Some((file_len, value))) = self.shortfall(var, get.footprint.bytes().end) {
            get.footprint.cut(file_len);
            // SAFETY: `place_reads` has borrowed the request exclusively, and no read is under way.
            unsafe { get.substitute_from(get.footprint.len(), value) };
        }
    }

    /// Readies reads for a file that has been written since they were placed, or even done.
    pub(super) fn restart(&self, gets: &mut [Placed<'_>]) {
        for get in gets {
            get.restart();
            get.footprint.restore();
            self.cut_to_file(get);
        }
    }

    /// If the file ends before `end`: its length, and what the rest of `var` reads as.
    fn shortfall(&self, var: &Var, end: u64) -> Result<Option<(u64, Scalar)>> {
        if end > self.known_len.load(Relaxed) {
            // This host may have cached an older length.
            self.io.invalidate();
            // Storage that fails here is left to fail in the read, of which all ranks hear.
            let Ok(len) = self.io.length() else { return Ok(None) };
            // Beyond the records, a journal may come and go.
            let longest = self.header.sections.file_len(self.header.records).max(end);
            self.known_len.fetch_max(len.min(longest), Relaxed);
        }
        let len = self.known_len.load(Relaxed);
        // Records that were begun independently get their full length later.
        let whole = self.header.sections.file_len(self.commit.agreed);
        match self.hints.missing {
            _ if end <= len => Ok(None),
            Missing::Zero => Ok(Some((len, Scalar::default()))),
            Missing::Error if len < whole && !self.is_never_written(var, len) => Err(error!(
                Truncated,
                "the file is {} bytes short: it has {len} of {whole} (the hint missing=fill reads \
                 the rest as fill values)",
                whole - len
            )),
            _ => Ok(Some((len, var.fill_value()))),
        }
    }

    /// Whether a file of `len` bytes is whole, but for this last variable.
    fn is_never_written(&self, var: &Var, len: u64) -> bool {
        self.header.never_written(len).is_some_and(|it| self.header.vars[it].begin == var.begin)
    }
}
