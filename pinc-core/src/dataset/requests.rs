//! From what a caller says to a checked request, and from that to the call's result.

use super::{Dataset, Model};
use crate::convert::Conversion;
use crate::error::{Result, error};
use crate::plan::Direction;
use crate::request::{Memory, Request};
use crate::selection::{Axis, Selected, Selection, Space};
use crate::{DataType, Error};

impl Model {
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
        let result = self.write_and_read(None, puts, gets);
        self.conclude(result, puts, gets)
    }

    pub(crate) fn read_independently(&self, gets: &mut [Request<'_>]) -> Result<()> {
        self.conclude(self.read_only(None, gets), &[], gets)
    }

    /// Adds to the call's result what only this rank needs to hear.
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
        gets.iter_mut().for_each(Request::echo);
        let written =
            self.check_range(Direction::Write, puts).inspect_err(|it| self.note_refusal(it));
        written.and(self.check_range(Direction::Read, gets))
    }
}
