//! Variables of netCDF-4's type `string`.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{File, VarKey};
use crate::convert::Conversion;
use crate::dataset::Dataset;
use crate::error::ensure;
use crate::plan::Direction::{Read, Write};
use crate::region::Region;
use crate::request::{Memory, Request};
use crate::selection::Selected;
use crate::{Char, DataType, Result, Selection, memory};

impl File {
    /// [`put`](Self::put) for a variable of strings. All strings pass through rank 0. Collective.
    ///
    /// # Errors
    /// As for `put`, or if a string has a NUL.
    pub fn put_strings<S: AsRef<str>>(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        strings: &[S],
    ) -> Result<()> {
        let strings = Vec::from_iter(strings.iter().map(|it| it.as_ref().as_bytes()));
        let target = var.index(self).map(|var| (var, selection.into()));
        self.0.put_strings(target, &strings)
    }

    /// [`get_vec`](Self::get_vec) for a variable of strings, with U+FFFD for what is not UTF-8.
    /// Of a variable of characters, each row of the selection is a string, less the NULs at its end.
    /// Collective.
    pub fn get_strings(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
    ) -> Result<Vec<String>> {
        if var.index(self).is_ok_and(|var| self.vars[var].data_type == DataType::Char) {
            let (characters, shape) = self.get_shaped::<Char>(var, &selection.into())?;
            let width = shape.last().map_or(1, |&len| len.max(1) as usize);
            let rows = Char::as_bytes(&characters).chunks(width);
            return Ok(rows
                .map(|row| String::from_utf8_lossy(row).trim_end_matches('\0').into())
                .collect());
        }
        let target = var.index(self).map(|var| (var, selection.into()));
        self.0.get_strings(Some("read strings"), target).map(texts)
    }

    /// [`get_strings`](Self::get_strings) of netCDF-4's strings, without the other ranks.
    pub fn get_strings_independent(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
    ) -> Result<Vec<String>> {
        let target = var.index(self).map(|var| (var, selection.into()));
        self.0.get_strings(None, target).map(texts)
    }
}

fn texts(strings: Vec<Vec<u8>>) -> Vec<String> {
    strings.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
}

/// A request moves numbers in place of the strings, to tell the caller's order from the file's.
fn of_numbers(var: usize, selected: Selected, numbers: Region<'_>) -> Request<'_> {
    let (memory, verbatim) =
        (Memory::plain(numbers, DataType::U64), Conversion::verbatim(DataType::U64));
    Request::new((var, DataType::U64), selected, memory, verbatim)
}

impl Dataset {
    fn select_strings(
        &self,
        var: usize,
        selection: &Selection,
        given: Option<u64>,
    ) -> Result<Selected> {
        let found = self.header.vars[var].data_type;
        ensure!(found == DataType::String, TypeMismatch, "it holds {found} values, not strings");
        self.select(var, selection, given)
    }

    /// A rank that has no `target` takes part with no strings.
    pub(crate) fn put_strings(
        &mut self,
        target: Result<(usize, Selection)>,
        strings: &[&[u8]],
    ) -> Result<()> {
        let given = Vec::from_iter(0..strings.len() as u64);
        let request = target.and_then(|(var, selection)| {
            let checked = self.check_writable().and_then(|()| {
                let selected = self.select_strings(var, &selection, Some(given.len() as u64))?;
                let region = || Region::shared(cast_slice(&given));
                Memory::plain(region(), DataType::U64).check_fit(&selected)?;
                let broken = strings.iter().position(|string| string.contains(&0));
                ensure!(
                    broken.is_none(),
                    InvalidArgument,
                    "string {} has a NUL",
                    broken.unwrap_or(0)
                );
                Ok(of_numbers(var, selected, region()))
            });
            checked.map_err(self.about(Write, var))
        });
        let request = request.inspect_err(|why| self.note_refusal(why));
        let sorted = Vec::from_iter(request.iter().flat_map(|request| {
            let mut numbers = vec![0_u64; request.indices.len() as usize];
            request.pack(0..request.indices.len(), cast_slice_mut(&mut numbers));
            numbers.into_iter().map(|number| strings[number as usize])
        }));
        let own = request.as_ref().ok().map(|it| ((it.var, &it.indices, &it.frame), &sorted[..]));
        let written = self.write_strings(own).map_err(self.context("writing strings in"));
        request.and(written)
    }

    pub(crate) fn get_strings(
        &self,
        call: Option<&'static str>,
        target: Result<(usize, Selection)>,
    ) -> Result<Vec<Vec<u8>>> {
        let mut numbers = Vec::<u64>::new();
        let room = &mut numbers;
        let request = target.and_then(move |(var, selection)| {
            let checked = self.select_strings(var, &selection, None).and_then(move |selected| {
                self.check_readable(var, &selected.pattern, true)?;
                *room = memory::zeroed(selected.len as usize, "strings")?;
                Ok(of_numbers(var, selected, Region::exclusive(cast_slice_mut(room))))
            });
            checked.map_err(self.about(Read, var))
        });
        let own = request.as_ref().ok().map(|it| (it.var, &it.indices, &it.frame));
        let sorted = self.read_strings(call, own);
        let mut request = request?;
        let sorted = sorted.map_err(self.about(Read, request.var))?;
        let all = 0..sorted.len() as u64;
        // SAFETY: only this thread has the request.
        unsafe { request.unpack(all.clone(), cast_slice(&Vec::from_iter(all))) };
        request.copy_duplicates();
        drop(request);
        Ok(numbers.into_iter().map(|number| sorted[number as usize].clone()).collect())
    }
}
