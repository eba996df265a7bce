//! The file of every case, `int v(time, y, x)`, with its values and the ranks' shares of a record.

use std::ops::Range;
use std::path::PathBuf;

use pinc_core::{Encoding, Extent, File, Options, Result, Selection, World};

pub(crate) const RECORDS: usize = 3;
pub(crate) const WIDTH: usize = 1003;

/// The value at an index of a record.
pub(crate) type Values = fn(usize, usize) -> i32;

/// Each version of the file has values of its own.
pub(crate) fn value(version: usize, record: usize, at: usize) -> i32 {
    ((version * RECORDS + record + 1) * 10_000_000 + at) as i32
}

pub(crate) const FIRST: Values = |record, at| value(0, record, at);
pub(crate) const SECOND: Values = |record, at| value(1, record, at);

/// Some rows of a record, and every `step`th of some columns.
#[derive(Clone)]
pub(crate) struct Share {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) step: usize,
}

impl Share {
    pub(crate) fn at(&self, record: usize) -> Selection {
        let Self { rows, columns, step } = self;
        let columns = Extent::new(columns.start, columns.len().div_ceil(*step), *step);
        (record, rows.clone(), columns).into()
    }

    pub(crate) fn values(&self, version: usize, record: usize) -> Vec<i32> {
        let row = |y| self.columns.clone().step_by(self.step).map(move |x| y * WIDTH + x);
        self.rows.clone().flat_map(row).map(|at| value(version, record, at)).collect()
    }

    pub(crate) fn put(&self, file: &mut File, version: usize, record: usize) -> Result<()> {
        file.put("v", self.at(record), &self.values(version, record))
    }

    pub(crate) fn put_alone(&self, file: &mut File, version: usize, record: usize) -> Result<()> {
        file.put_independent("v", self.at(record), &self.values(version, record))
    }
}

#[derive(Clone)]
pub(crate) struct Case<'a> {
    pub(crate) world: &'a World,
    pub(crate) options: Options,
    pub(crate) path: PathBuf,
    pub(crate) height: usize,
}

impl Case<'_> {
    fn part_of(&self, len: usize) -> Range<usize> {
        let (rank, size) = (self.world.rank(), self.world.size());
        len * rank / size..len * (rank + 1) / size
    }

    pub(crate) fn rows(&self) -> Share {
        Share { rows: self.part_of(self.height), columns: 0..WIDTH, step: 1 }
    }

    pub(crate) fn columns(&self) -> Share {
        Share { rows: 0..self.height, columns: self.part_of(WIDTH), step: 1 }
    }

    /// The odd columns, dealt to the ranks in turn.
    pub(crate) fn odd_columns(&self) -> Share {
        let (rank, size) = (self.world.rank(), self.world.size());
        Share { rows: 0..self.height, columns: 2 * rank + 1..WIDTH, step: 2 * size }
    }

    pub(crate) fn with(&self, change: impl FnOnce(Options) -> Options) -> Self {
        Self { options: change(self.options.clone()), ..self.clone() }
    }

    pub(crate) fn is_on_last_host(&self) -> bool {
        self.world.hosts().last().unwrap().contains(&self.world.rank())
    }

    pub(crate) fn create(&self) -> Result<File> {
        let mut schema = self.options.create(self.world, &self.path)?;
        let time = schema.add_unlimited_dimension("time")?;
        let (y, x) = (schema.add_dimension("y", self.height)?, schema.add_dimension("x", WIDTH)?);
        schema.add_variable::<i32>("v", &[time, y, x])?;
        if schema.format().is_netcdf4() {
            // Several hosts own chunks, and a commit after each record writes half of them again.
            let chunk = [2, self.height.div_ceil(8), WIDTH];
            schema.set_encoding("v", Encoding::new().chunks(&chunk).deflate(1).shuffle(false))?;
        }
        Ok(schema.finish()?)
    }

    pub(crate) fn open(&self) -> Result<File> {
        self.options.open(self.world, &self.path)
    }

    /// A new file with all its records, still open.
    pub(crate) fn write(&self, version: usize) -> Result<File> {
        let mut file = self.create()?;
        (0..RECORDS).try_for_each(|record| self.columns().put(&mut file, version, record))?;
        Ok(file)
    }

    /// Every rank reads all of the file, which also fills its host's cache.
    #[track_caller]
    pub(crate) fn compare(&self, file: &File, records: usize, values: Values) -> Result<()> {
        assert_eq!(file.record_count(), records, "the records on rank {}", self.world.rank());
        for record in 0..records {
            let found = file.get_vec("v", (record, .., ..))?;
            self.assert_holds(&found, |at| values(record, at));
        }
        Ok(())
    }

    #[track_caller]
    pub(crate) fn compare_closed(&self, values: Values) -> Result<()> {
        let file = self.open()?;
        self.compare(&file, RECORDS, values)?;
        file.close()
    }

    #[track_caller]
    pub(crate) fn assert_holds(&self, record: &[i32], expected: impl Fn(usize) -> i32) {
        assert_eq!(record.len(), self.height * WIDTH);
        let mut wrong = (0..record.len()).filter(|&at| record[at] != expected(at));
        if let Some(at) = wrong.next() {
            let (rank, more) = (self.world.rank(), wrong.count());
            panic!("rank {rank} reads {} for {}, and {more} more", record[at], expected(at));
        }
    }
}
