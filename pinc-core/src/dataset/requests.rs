//! From what a caller says to a checked request, and from that to the call's result.

use super::{Dataset, Model};
use crate::convert::Conversion;
use crate::error::{Result, ensure, error};
use crate::format::Header;
use crate::format::{Dim, LARGEST_OFFSET};
use crate::plan::Direction;
use crate::request::{Memory, Request};
use crate::selection::{Axis, Frame, PerAxis, Selected, Selection, Space};
use crate::{DataType, Error};

impl Model {
    /// A write tells how many values it has `supplied`, and may add records.
    pub(crate) fn select(
        &self,
        var: usize,
        selection: &Selection,
        supplied: Option<u64>,
    ) -> Result<Selected> {
        if self.header.grows_inside(var) {
            return self.select_in_frame(var, selection, supplied);
        }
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

    /// The same for a variable with an unlimited axis that is not its first.
    fn select_in_frame(
        &self,
        var: usize,
        selection: &Selection,
        supplied: Option<u64>,
    ) -> Result<Selected> {
        let (header, var) = (&self.header, &self.header.vars[var]);
        let axes = PerAxis::from_iter(var.dims.iter().enumerate().map(|(axis, &dim)| {
            let (Dim { name, len: fixed }, mut len) = (&header.dims[dim], header.dim_len(dim));
            if axis > 0 && *fixed == 0 {
                len = selection.frame_len(var.dims.len() - axis - 1, len, supplied.is_some());
            }
            Axis { name: Some(name.as_str()), len }
        }));
        let frame = PerAxis::from_iter(axes.iter().map(|axis| axis.len));
        let most = frame[1..].iter().fold(LARGEST_OFFSET / 16, |most, &len| most / len.max(1));
        ensure!(frame[0].max(1) <= most, TooLarge, "the shape {frame:?} has over 2^59 values");
        let growth = (var.is_record && supplied.is_some()).then_some(most);
        let space = Space { axes, has_records: var.is_record, growth };
        Ok(Selected { frame: Some(frame.into()), ..selection.resolve(&space, supplied)? })
    }

    /// Between `var`, stored big endian, and values of the type `given` in memory.
    #[inline]
    pub(crate) fn big_endian_conversion(
        &self,
        direction: Direction,
        var: usize,
        given: DataType,
    ) -> Result<Conversion> {
        self.header.conversion(direction, (var, given), self.hints.keep_infinity)
    }

    /// The error of the first request that met a value out of range.
    pub(crate) fn check_range(&self, direction: Direction, requests: &[Request<'_>]) -> Result<()> {
        let misfit = requests.iter().find_map(|request| Some((request.misfit()?, request)));
        let Some((flat, request)) = misfit else { return Ok(()) };
        Err(self.misfit_error(
            direction,
            (request.var, &request.frame),
            flat,
            request.memory_type(),
        ))
    }

    /// The error for the value with the row-major index `flat`, which is out of range.
    pub(crate) fn misfit_error(
        &self,
        direction: Direction,
        (id, frame): (usize, &Frame),
        mut flat: u64,
        memory_type: DataType,
    ) -> Error {
        let var = &self.header.vars[id];
        let mut index = vec![0; var.dims.len()];
        for (axis, &dim) in var.dims.iter().enumerate().rev() {
            let len = frame.as_ref().map_or_else(|| self.header.dim_len(dim), |lens| lens[axis]);
            let len = if axis == 0 { u64::MAX } else { len };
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

impl Dataset {
    pub(crate) fn put_request<'a>(
        &self,
        var: usize,
        selected: Selected,
        memory: Memory<'a>,
        conversion: Conversion,
    ) -> Request<'a> {
        Request::new((var, self.header.vars[var].data_type), selected, memory, conversion)
    }

    pub(crate) fn get_request<'a>(
        &self,
        var: usize,
        selected: Selected,
        memory: Memory<'a>,
        conversion: Conversion,
    ) -> Result<Request<'a>> {
        self.check_readable(var, &selected.pattern, false)?;
        Ok(self.put_request(var, selected, memory, conversion))
    }

    /// Writes every rank's `puts`, and then reads every rank's `gets`. Collective.
    pub(crate) fn transfer(
        &mut self,
        call: &'static str,
        puts: &mut [Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let result = self.write_and_read(Some(call), puts, gets);
        self.conclude(result, puts, gets)
    }

    /// Reads every rank's `gets`. Collective.
    pub(crate) fn read(&self, gets: &mut [Request<'_>]) -> Result<()> {
        self.conclude(self.read_only(Some("read"), gets), &[], gets)
    }

    /// Writes and reads without the other ranks.
    pub(crate) fn transfer_independently(
        &mut self,
        puts: &mut [Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        self.world.keep_alive();
        let result = self.write_and_read(None, puts, gets);
        self.conclude(result, puts, gets)
    }

    pub(crate) fn read_independently(&self, gets: &mut [Request<'_>]) -> Result<()> {
        self.world.keep_alive();
        self.conclude(self.read_only(None, gets), &[], gets)
    }

    /// Ends a call: adds context to its error, or reports this rank's values that were out of
    /// range.
    fn conclude(
        &self,
        result: Result<()>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        result.map_err(|error| match (puts, &*gets) {
            ([put], []) => self.about(Direction::Write, put.var)(error),
            ([], [get]) => self.about(Direction::Read, get.var)(error),
            _ => self.context("using")(error),
        })?;
        gets.iter_mut().for_each(Request::copy_duplicates);
        let written =
            self.check_range(Direction::Write, puts).inspect_err(|it| self.note_refusal(it));
        written.and(self.check_range(Direction::Read, gets))
    }
}

impl Header {
    /// Between `var`, stored big endian, and values of the type `given` in memory.
    #[inline]
    pub(crate) fn conversion(
        &self,
        direction: Direction,
        (var, given): (usize, DataType),
        keeps_infinity: bool,
    ) -> Result<Conversion> {
        use DataType::{F32, F64};
        use Direction::{Read, Write};
        let (var, stored) = (&self.vars[var], self.vars[var].data_type);
        match (direction, stored, self.format.memory_type(stored, given), keeps_infinity) {
            (Write, F32, F64, true) => Ok(Conversion::keeping_infinity(Some(var.fill_value()))),
            (Read, F64, F32, true) => Ok(Conversion::keeping_infinity(None)),
            (Write, _, memory, _) => Conversion::encoding(memory, stored, var.fill_value()),
            (Read, _, memory, _) => Conversion::decoding(stored, memory),
        }
    }
}
