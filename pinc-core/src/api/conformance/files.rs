//! Whether files keep their promises. Each rank writes its own columns of `int v(time, y, x)`, in
//! windows so small that all aggregators have some, and reads those of the next rank.

use std::fs;
use std::ops::Range;
use std::path::Path;

use super::Trial;
use crate::error::{Result, ensure};
use crate::{File, Global, Options};

const ROWS: usize = 8;
const WIDTH: usize = 2500;
const FILL: i32 = -2_147_483_647;

fn columns(rank: usize) -> Range<usize> {
    rank * WIDTH..(rank + 1) * WIDTH
}

fn values(rank: usize, mark: usize) -> Vec<i32> {
    (0..ROWS * WIDTH).map(|at| (at + 7 * rank + (mark << 20)) as i32).collect()
}

impl Trial<'_> {
    fn small_windows(&self) -> Options {
        self.options.clone().hint("round_size", "32K").hint("strategy", "two_phase")
    }

    fn create(&self, options: &Options) -> Result<File> {
        let mut schema = options.create(self.world, self.path)?;
        let (time, y) = (schema.add_unlimited_dimension("time")?, schema.add_dimension("y", ROWS)?);
        let x = schema.add_dimension("x", WIDTH * self.world.size())?;
        schema.add_variable::<i32>("v", &[time, y, x])?;
        Ok(schema.finish()?)
    }

    fn put(&self, file: &mut File, record: usize, mark: usize) -> Result<()> {
        let rank = self.world.rank();
        file.put("v", (record, .., columns(rank)), &values(rank, mark))
    }

    /// A file with one record.
    fn write(&self, options: &Options, mark: usize) -> Result<()> {
        let mut file = self.create(options)?;
        self.put(&mut file, 0, mark).and_then(|()| file.close())
    }

    /// Each record must have its mark, or be filled if that is 0.
    fn compare(&self, file: &File, marks: &[usize]) -> Result<()> {
        let next = (self.world.rank() + 1) % self.world.size();
        let of =
            |&mark: &usize| if mark == 0 { vec![FILL; ROWS * WIDTH] } else { values(next, mark) };
        let mut found = vec![0; marks.len() * ROWS * WIDTH];
        let read = file.get_independent("v", (.., .., columns(next)), &mut found);
        self.together(read.and_then(|()| {
            let wrong =
                found.iter().zip(marks.iter().flat_map(of)).filter(|(a, b)| *a != b).count();
            ensure!(
                wrong == 0,
                Io,
                "{wrong} of the {} values of rank {next} are wrong",
                found.len()
            );
            Ok(())
        }))
    }

    fn compare_anew(&self, path: &Path, marks: &[usize]) -> Result<()> {
        let file = self.options.open(self.world, path)?;
        self.compare(&file, marks).and(file.close())
    }

    /// Before and after a close.
    fn compare_twice(&self, file: File, marks: &[usize]) -> Result<()> {
        self.compare(&file, marks).and(file.close())?;
        self.compare_anew(self.path, marks)
    }
}

pub(super) fn names(trial: &Trial<'_>) -> Result<&'static str> {
    let (path, old) = (trial.path, &trial.path.with_extension("old"));
    let write = |mark| {
        trial.write(&trial.small_windows(), mark).and_then(|()| trial.compare_anew(path, &[mark]))
    };
    let _all_hosts_cache_that_there_is_none = path.exists();
    trial.world.barrier()?;
    write(1)?;
    trial.on(0, || Ok(fs::remove_file(path)?))?;
    write(2)?;
    trial.on(trial.world.size() - 1, || Ok(fs::rename(path, old)?))?;
    write(3)?;
    trial.compare_anew(old, &[2])?;
    write(4).map(|()| "all ranks find a file that is new, made anew, renamed or replaced")
}

pub(super) fn collective(trial: &Trial<'_>) -> Result<&'static str> {
    let mut file = trial.create(&trial.small_windows())?;
    for mark in [1, 2] {
        trial.put(&mut file, 0, mark).and_then(|()| trial.compare(&file, &[mark]))?;
    }
    trial.compare_twice(file, &[2]).map(|()| "every rank reads what a call has written")
}

pub(super) fn independent(trial: &Trial<'_>) -> Result<&'static str> {
    let (mut file, rank) = (trial.create(&trial.small_windows())?, trial.world.rank());
    for mark in [1, 2] {
        trial.together(file.put_independent("v", (0, .., columns(rank)), &values(rank, mark)))?;
        file.sync().and_then(|()| trial.compare(&file, &[mark]))?;
    }
    trial.compare_twice(file, &[2]).map(|()| "every rank reads it after a sync")
}

pub(super) fn fill(trial: &Trial<'_>) -> Result<&'static str> {
    let (mut file, rank) = (trial.create(&trial.small_windows().fill(true))?, trial.world.rank());
    trial.put(&mut file, 1, 1)?;
    trial.together(file.put_independent("v", (3, .., columns(rank)), &values(rank, 2)))?;
    file.sync()?;
    trial.compare_twice(file, &[0, 1, 0, 2]).map(|()| "skipped records are filled")
}

pub(super) fn append(trial: &Trial<'_>) -> Result<&'static str> {
    trial.write(&trial.small_windows(), 1)?;
    let mut file = trial.small_windows().append(trial.world, trial.path)?;
    trial.put(&mut file, 1, 2)?;
    trial.compare_twice(file, &[1, 2]).map(|()| "records are added after a close")
}

pub(super) fn redefinition(trial: &Trial<'_>) -> Result<&'static str> {
    trial.write(&trial.small_windows(), 1)?;
    for (how, len) in [("copy", 50), ("copy", 9000), ("in_place", 30_000)] {
        let mut file =
            trial.small_windows().hint("move_data", how).append(trial.world, trial.path)?;
        file.put_attribute(Global, "history", "h".repeat(len))?;
        trial.compare_twice(file, &[1])?;
    }
    Ok("a header grows in its room, with a copy of the data, and with a move in place")
}

pub(super) fn atomic(trial: &Trial<'_>) -> Result<&'static str> {
    let options = trial.small_windows().atomic(true);
    trial.write(&options, 1)?;
    let mut file = trial.create(&options)?;
    trial.put(&mut file, 0, 2).and_then(|()| trial.compare_anew(trial.path, &[1]))?;
    trial.compare_twice(file, &[2]).map(|()| "a checkpoint replaces the last at its close")
}

pub(super) fn background(trial: &Trial<'_>) -> Result<&'static str> {
    let (mut output, rank) =
        (trial.create(&trial.small_windows())?.into_background(), trial.world.rank());
    for record in 0..2 {
        output.batch(values(rank, 1 + record), move |values, batch| {
            batch.put("v", (record, .., columns(rank)), values)
        });
    }
    output.close().and_then(|()| trial.compare_anew(trial.path, &[1, 2]))?;
    Ok("records are written beside the program")
}
