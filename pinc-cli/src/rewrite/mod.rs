//! What `pinc copy` and `pinc cat` share: a new file with the values of others.

mod destination;
mod encoding;

use pinc_core::internal::{MOST_MADE_UP, tools};
use pinc_core::{DataType, File, Selection, Variable, World};

pub(crate) use self::destination::{Destination, run};
use crate::input::Input;
use crate::number::with_type;
use crate::stream::{self, Array, Buffer, strings};
use crate::{Result, job};

/// The ranks meet for each write, so a step is several rounds of the engine.
const ROUNDS_PER_STEP: usize = 4;
/// The bytes of a step and of a call in netCDF-4, where the calls decide the order of the chunks.
const CHUNKED_SIZES: (usize, usize) = (2 << 20, 32 << 20);

/// The indices that are taken along one dimension, and where the first of them goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub(crate) first: usize,
    pub(crate) count: usize,
    pub(crate) step: usize,
    pub(crate) to: usize,
}

impl Cut {
    /// One past the last.
    fn end(self) -> usize {
        self.count.checked_sub(1).map_or(0, |later| self.first + later * self.step + 1)
    }
}

/// The variables and indices that are copied from one file.
pub(crate) struct Part<'a> {
    pub(crate) input: &'a Input,
    pub(crate) vars: Vec<Variable<'a>>,
    /// By dimension.
    pub(crate) cuts: Vec<Cut>,
}

impl<'a> Part<'a> {
    /// All of these variables.
    pub(crate) fn whole(input: &'a Input, vars: Vec<Variable<'a>>) -> Self {
        let dims = input.file.dimensions();
        let cuts = dims.map(|dim| Cut { first: 0, count: dim.len(), step: 1, to: 0 }).collect();
        Self { input, vars, cuts }
    }

    fn along<T>(&self, var: &Variable<'_>, each: impl Fn(Cut) -> T) -> Vec<T> {
        var.dimensions().map(|dim| each(self.cuts[dim.id().index()])).collect()
    }

    pub(crate) fn array(&self, var: &Variable<'_>) -> Array {
        Array::shaped(var, self.along(var, |cut| cut.count), self.input.has_records(var))
    }

    /// How many of its records `var` must have.
    pub(crate) fn records_needed(&self, var: &Variable<'_>) -> usize {
        self.along(var, Cut::end).first().copied().unwrap_or(0)
    }

    /// Fails if the file lacks any of these values. A large variable that was never written fails too,
    /// since its copy could fill the disk.
    pub(crate) fn require(&self) -> Result<()> {
        self.vars.iter().try_for_each(|var| {
            let (input, name, size) = (self.input, var.name(), self.array(var).bytes());
            if input.never_wrote(var) && size > input.len.max(MOST_MADE_UP) {
                let path = input.file.path().display();
                let cause =
                    format!("`{name}` was never written to {path}, and would take {size} bytes");
                return Err(format!("{cause}; leave it out with -x").into());
            }
            input.require(var, self.records_needed(var))
        })
    }

    /// Writes each variable to the one of `output` with that number. Collective.
    pub(crate) fn write(&self, world: &World, output: &mut File, numbers: &[usize]) -> Result<()> {
        let all = Vec::from_iter(output.variables());
        let copies = || numbers.iter().map(|&number| all[number]);
        let pairs = self.vars.iter().zip(copies());
        let arrays = Vec::from_iter(pairs.map(|(var, copy)| self.array(var).tiled(&copy, var)));
        let (ids, vars) = (Vec::from_iter(copies().map(|copy| copy.id())), &self.vars[..]);
        let from = Vec::from_iter(vars.iter().map(|var| self.along(var, |it| (it.first, it.step))));
        let to = Vec::from_iter(vars.iter().map(|var| self.along(var, |it| (it.to, 1))));

        let (mut buffer, size) = (Buffer::default(), tools::facts(output).round_size as usize);
        let pace = match output.format().is_netcdf4() {
            true => ("copying", CHUNKED_SIZES.0, Some(CHUNKED_SIZES.1)),
            false => ("copying", ROUNDS_PER_STEP * size, None),
        };
        let file = &self.input.file;
        stream::share(world, &arrays, pace, |pieces| {
            let read =
                buffer.read((file, vars), pieces, |it| arrays[it.array].slab(it, &from[it.array]));
            let pieces = if read.is_ok() { pieces } else { &[] };
            let written = output.batch(|batch| {
                pieces.iter().enumerate().try_for_each(|(index, piece)| {
                    let slab = arrays[piece.array].slab(piece, &to[piece.array]);
                    with_type!(vars[piece.array].data_type(), T => {
                        batch.put(ids[piece.array], slab, buffer.values::<T>(index))
                    })
                })
            });
            read.and(written.map_err(Into::into))
        })?;

        // Rank 0 reads the strings, since all of them pass through it anyway.
        for (at, var) in
            vars.iter().enumerate().filter(|(_, var)| var.data_type() == DataType::String)
        {
            strings::each(self.along(var, |cut| cut.count), |array, piece| {
                let own = |places| {
                    Selection::list((world.rank() == 0).then(|| array.slab(piece, places)))
                };
                let read = file.get_strings_independent(var.id(), own(&from[at]));
                let read = job::agree(world, read.map_err(Into::into))?;
                Ok(output.put_strings(ids[at], own(&to[at]), &read)?)
            })?;
        }
        Ok(())
    }
}
