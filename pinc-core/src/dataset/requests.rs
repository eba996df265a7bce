//! From what a caller says to a checked request. All of it is local.

use std::sync::atomic::Ordering::Relaxed;

use super::Dataset;
use crate::convert::Conversion;
use crate::error::{Result, ensure, error};
use crate::format::Var;
use crate::hints::Missing;
use crate::plan::{Direction, Footprint};
use crate::request::{Memory, Request};
use crate::selection::{Axis, Selected, Selection, Space};
use crate::types::Scalar;
use crate::{DataType, Error};

/// A variable that was never written is made up unasked up to this size, or to that of its file.
pub const MOST_MADE_UP: u64 = 64 << 20;

impl Dataset {
    /// Says of an error which variable was being read or written.
    pub(crate) fn about(&self, direction: Direction, var: usize) -> impl FnOnce(Error) -> Error {
        move |error| {
            let doing = if direction == Direction::Write { "writing" } else { "reading" };
            self.context(format_args!("{doing} {} in", self.header.vars[var].name))(error)
        }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        ensure!(self.writable, ReadOnly, "the file is open for reading only");
        Ok(())
    }

    /// The most records that the file can grow to.
    pub(crate) fn most_records(&self) -> u64 {
        self.header.most_records()
    }

    /// A write tells how many values it has `supplied`, and may add records.
    pub(crate) fn select(
        &self,
        var: usize,
        selection: &Selection,
        supplied: Option<u64>,
    ) -> Result<Selected> {
        let (header, var) = (&self.header, &self.header.vars[var]);
        let axis = |&dim: &usize| Axis {
            name: Some(header.dims[dim].name.as_str()),
            len: header.dim_len(dim),
        };
        let growth = (var.is_record && supplied.is_some()).then(|| self.most_records());
        selection.resolve(
            &Space {
                axes: var.dims.iter().map(axis).collect(),
                has_records: var.is_record,
                growth,
            },
            supplied,
        )
    }

    /// Between `var` and values of the type `given` in memory.
    #[inline]
    pub(crate) fn conversion(
        &self,
        direction: Direction,
        var: usize,
        given: DataType,
    ) -> Result<Conversion> {
        use {
            DataType::{F32, F64},
            Direction::{Read, Write},
        };
        let (var, keeps) = (&self.header.vars[var], self.hints.keep_infinity);
        let stored = var.data_type;
        match (direction, stored, self.header.format.memory_type(stored, given)) {
            (Write, F32, F64) if keeps => Ok(Conversion::keeping_infinity(Some(var.fill_value()))),
            (Read, F64, F32) if keeps => Ok(Conversion::keeping_infinity(None)),
            (Write, _, memory) => Conversion::encoding(memory, stored, var.fill_value()),
            (Read, _, memory) => Conversion::decoding(stored, memory),
        }
    }

    pub(crate) fn put_request<'a>(
        &self,
        var: usize,
        selected: Selected,
        memory: Memory<'a>,
        conversion: Conversion,
    ) -> Request<'a> {
        let footprint =
            Footprint::new(&self.header.vars[var], &self.header.sections, selected.pattern);
        Request::new(var, footprint, memory, selected.order, conversion)
    }

    pub(crate) fn get_request<'a>(
        &self,
        var: usize,
        selected: Selected,
        memory: Memory<'a>,
        conversion: Conversion,
    ) -> Result<Request<'a>> {
        let mut request = self.put_request(var, selected, memory, conversion);
        self.cut_to_file(&mut request).map(|()| request)
    }

    /// Fails as a read would that needs bytes which the file lacks. A header alone must not make a
    /// small file cost much memory, so it also fails for much of a variable that was never written.
    pub(crate) fn check_present(&self, var: usize, selected: &Selected) -> Result<()> {
        let var = &self.header.vars[var];
        let footprint = Footprint::new(var, &self.header.sections, selected.pattern.clone());
        let Some((len, _)) = self.shortfall(var, footprint.bytes().end)? else { return Ok(()) };
        let size = footprint.len() * footprint.size();
        let is_asked_for = self.hints.missing != Missing::Error;
        ensure!(
            is_asked_for || size <= len.max(MOST_MADE_UP) || !self.is_never_written(var, len),
            Truncated,
            "it was never written, and would take {size} bytes (the hint missing=fill allows that)"
        );
        Ok(())
    }

    fn cut_to_file(&self, get: &mut Request<'_>) -> Result<()> {
        let var = &self.header.vars[get.var];
        if let Some((file_len, value)) = self.shortfall(var, get.footprint.bytes().end)? {
            get.substitute_from(file_len, value);
        }
        Ok(())
    }

    /// Readies reads for a file that has been written since they were made, or even done.
    pub(super) fn restart(&self, gets: &mut [Request<'_>]) {
        for get in gets {
            get.restart();
            // A read that stays too long fails by itself.
            let _ = self.cut_to_file(get);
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

    /// The error of the first request that met a value out of range.
    pub(crate) fn check_range(&self, direction: Direction, requests: &[Request<'_>]) -> Result<()> {
        let misfit = requests.iter().find_map(|request| Some((request.misfit()?, request)));
        let Some((flat, request)) = misfit else { return Ok(()) };
        Err(self.misfit_error(direction, request.var, flat, request.memory_type()))
    }

    /// That the value with the row-major index `flat` is out of range.
    pub(crate) fn misfit_error(
        &self,
        direction: Direction,
        id: usize,
        mut flat: u64,
        memory_type: DataType,
    ) -> Error {
        let var = &self.header.vars[id];
        let mut index = vec![0; var.dims.len()];
        for (axis, &dim) in var.dims.iter().enumerate().rev() {
            let len = if axis == 0 { u64::MAX } else { self.header.dim_len(dim) };
            (index[axis], flat) = (flat % len, flat / len);
        }
        let to = if direction == Direction::Write { var.data_type } else { memory_type };
        let error = error!(
            OutOfRange,
            "the value at {index:?} does not fit {to}; it became the fill value, as did any others \
             that do not"
        );
        self.about(direction, id)(error)
    }
}
