//! A random program for some ranks, made together with a plain model of what its file holds.

use fastrand::Rng;
use pinc_core::{DataType, Encoding, Format, Selection};
use pinc_tests::FORMATS;

use crate::access::{Array, pick};
use crate::number::Number;

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) data_type: DataType,
    /// Dimension 0 is the unlimited one.
    pub(crate) dims: Vec<usize>,
    pub(crate) fill: bool,
    /// A `_FillValue`.
    pub(crate) own_fill: Option<i8>,
    /// In netCDF-4.
    pub(crate) encoding: Option<Encoding>,
}

pub(crate) struct Request {
    pub(crate) var: usize,
    pub(crate) selection: Selection,
    /// What is written; or what a read starts with.
    pub(crate) array: Array,
    /// What a read must leave there.
    pub(crate) expected: Option<Array>,
    pub(crate) misfit: bool,
}

pub(crate) enum Step {
    /// New variables, and a global attribute of this many bytes.
    Define(Vec<Definition>, usize),
    /// The requests of each rank.
    Collective(Vec<Vec<Request>>),
    Independent(Vec<Vec<Request>>),
    FillRecord(usize, usize),
    Reopen,
}

pub(crate) struct Script {
    pub(crate) format: Format,
    pub(crate) ranks: usize,
    pub(crate) dims: Vec<usize>,
    pub(crate) vars: Vec<Definition>,
    pub(crate) steps: Vec<Step>,
    pub(crate) records: usize,
    /// The model: every value of every variable.
    pub(crate) values: Vec<Vec<Number>>,
    rng: Rng,
}

fn has_unsigned(format: Format) -> bool {
    matches!(format, Format::Cdf5 | Format::Netcdf4)
}

/// For dimensions of these lengths, with 0 for the unlimited one.
fn encoding(rng: &mut Rng, lens: impl Iterator<Item = usize> + Clone) -> Encoding {
    let mut encoding = Encoding::new();
    encoding.big_endian = rng.u8(0..4) == 0;
    if lens.clone().next().is_some_and(|len| len == 0 || rng.u8(0..4) > 0) {
        let chunk = |len| if len == 0 { rng.usize(1..4) } else { rng.usize(1..=2 * len).min(len) };
        encoding = encoding.chunks(&Vec::from_iter(lens.map(chunk)));
        encoding = if rng.bool() { encoding.deflate(rng.u32(1..=9)) } else { encoding };
        encoding = encoding.shuffle(rng.bool()).checksum(rng.u8(0..4) == 0);
    }
    encoding
}

impl Definition {
    fn fill_value(&self) -> Number {
        let own =
            self.own_fill.and_then(|value| Number::Integer(value.into()).convert(self.data_type));
        own.unwrap_or(Number::default_fill(self.data_type))
    }

    /// A new file is all zeros where nothing was written, but chunks are always filled.
    fn initial(&self) -> Number {
        if self.fill || self.encoding.as_ref().is_some_and(|it| it.chunks.is_some()) {
            self.fill_value()
        } else {
            Number::Integer(0).convert(self.data_type).unwrap()
        }
    }
}

impl Script {
    /// Its format is a classic one, unless another is given.
    pub(crate) fn new(seed: u64, format: Option<Format>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut dims = vec![0];
        dims.extend([3, 6, 9, 400].map(|most| rng.usize(1..=most)));
        let (format, ranks) = (format.unwrap_or(FORMATS[rng.usize(..3)]), 1 + seed as usize % 9);
        let mut script = Self {
            format,
            ranks,
            dims,
            vars: vec![],
            steps: vec![],
            records: 0,
            values: vec![],
            rng,
        };
        let first = script.define(1);
        script.steps.push(first);
        for _ in 0..12 {
            let step = script.step();
            script.steps.push(step);
        }
        script
    }

    pub(crate) fn shape(&self, var: usize, records: usize) -> Vec<usize> {
        self.vars[var]
            .dims
            .iter()
            .map(|&dim| if dim == 0 { records } else { self.dims[dim] })
            .collect()
    }

    /// The values of a variable, in its own type and native order.
    pub(crate) fn bytes(&self, var: usize) -> Vec<u8> {
        let (values, size) = (&self.values[var], self.vars[var].data_type.size());
        let mut bytes = vec![0; values.len() * size];
        values.iter().zip(bytes.chunks_mut(size)).for_each(|(it, bytes)| it.store(bytes));
        bytes
    }

    fn grow(&mut self, records: usize) {
        self.records = self.records.max(records);
        for var in 0..self.vars.len() {
            let len = self.shape(var, self.records).iter().product();
            self.values[var].resize(len, self.vars[var].initial());
        }
    }

    /// The values of one record, for a record variable.
    fn record_len(&self, var: usize) -> Option<usize> {
        (self.vars[var].dims.first() == Some(&0)).then(|| self.shape(var, 1).iter().product())
    }

    fn define(&mut self, least: usize) -> Step {
        let (rng, types) = (&mut self.rng, if has_unsigned(self.format) { 11 } else { 6 });
        let (format, lens) = (self.format, &self.dims);
        let new: Vec<_> = (0..rng.usize(least..4))
            .map(|_| {
                let mut dims: Vec<_> = (0..rng.usize(0..=3)).map(|_| rng.usize(1..4)).collect();
                if rng.u8(0..3) == 0 {
                    dims.truncate(1);
                    dims.push(4);
                }
                if rng.bool() {
                    dims.insert(0, 0);
                }
                let (data_type, own_fill) =
                    (DataType::ALL[rng.usize(..types)], rng.bool().then(|| rng.i8(0..)));
                let encoding =
                    format.is_netcdf4().then(|| encoding(rng, dims.iter().map(|&it| lens[it])));
                Definition { data_type, dims, fill: rng.u8(0..3) == 0, own_fill, encoding }
            })
            .collect();
        self.vars.extend(new.iter().cloned());
        self.values.resize(self.vars.len(), Vec::new());
        self.grow(0);
        Step::Define(new, [0, 10, 200, 6000][self.rng.usize(..4)])
    }

    fn step(&mut self) -> Step {
        let var = self.rng.usize(..self.vars.len());
        match (self.rng.u8(0..12), self.record_len(var)) {
            (0..=1, _) => self.define(0),
            (2, _) => Step::Reopen,
            (3, Some(len)) => {
                let record = self.rng.usize(0..self.records + 2);
                self.grow(record + 1);
                self.values[var][record * len..][..len].fill(self.vars[var].fill_value());
                Step::FillRecord(var, record)
            }
            (4, _) => Step::Independent(self.requests(true, false)),
            (5, _) => Step::Independent(self.requests(false, true)),
            (6..=7, _) => Step::Collective(self.requests(true, false)),
            (8..=9, _) => Step::Collective(self.requests(false, true)),
            _ => Step::Collective(self.requests(true, true)),
        }
    }

    /// All writes come first, in the order of the ranks, and then the reads.
    fn requests(&mut self, writes: bool, reads: bool) -> Vec<Vec<Request>> {
        let (mut requests, known) =
            (Vec::from_iter((0..self.ranks).map(|_| Vec::new())), self.records);
        let one_each = writes != reads && self.rng.bool();
        for is_write in
            [true, false].into_iter().filter(|&is_write| if is_write { writes } else { reads })
        {
            for own in &mut requests {
                for _ in 0..if one_each { 1 } else { self.rng.usize(0..4) } {
                    own.push(if is_write { self.write(known) } else { self.read(known) });
                }
            }
        }
        requests
    }

    fn memory_type(&mut self, var: usize) -> DataType {
        let (own, any) = (self.vars[var].data_type, DataType::ALL[self.rng.usize(..11)]);
        if own == DataType::Char || any == DataType::Char { own } else { any }
    }

    fn convert(
        &self,
        value: Number,
        from: DataType,
        to: DataType,
        in_file: DataType,
    ) -> Option<Number> {
        let bytes = [from, to].contains(&DataType::U8) && in_file == DataType::I8;
        if bytes && !has_unsigned(self.format) {
            Some(value.reinterpret(to))
        } else {
            value.convert(to)
        }
    }

    fn write(&mut self, known: usize) -> Request {
        let (var, more) = (self.rng.usize(..self.vars.len()), self.rng.usize(0..3));
        let (shape, from, to) =
            (self.shape(var, known + more), self.memory_type(var), self.vars[var].data_type);
        let picked = pick(&mut self.rng, &shape);
        let wild = self.rng.u8(0..8) == 0;
        let values: Vec<_> =
            picked.indices.iter().map(|_| Number::random(&mut self.rng, from, wild)).collect();
        if let (Some(len), Some(last)) = (self.record_len(var), picked.indices.iter().max()) {
            self.grow(last / len + 1);
        }
        // A value that the same request overwrites is never converted.
        let last_values = std::collections::BTreeMap::from_iter(picked.indices.iter().zip(&values));
        let mut misfit = false;
        for (&index, &value) in last_values {
            let converted = self.convert(value, from, to, to);
            misfit |= converted.is_none();
            self.values[var][index] = converted.unwrap_or(self.vars[var].fill_value());
        }
        let mut array = Array::new(&mut self.rng, from, &picked.shape);
        array.set(&values);
        Request { var, selection: picked.selection, array, expected: None, misfit }
    }

    fn read(&mut self, known: usize) -> Request {
        let var = self.rng.usize(..self.vars.len());
        let (shape, from, to) =
            (self.shape(var, known), self.vars[var].data_type, self.memory_type(var));
        let picked = pick(&mut self.rng, &shape);
        let values: Vec<_> = picked
            .indices
            .iter()
            .map(|&at| self.convert(self.values[var][at], from, to, from))
            .collect();
        let array = Array::new(&mut self.rng, to, &picked.shape);
        let mut expected = array.clone();
        expected
            .set(&Vec::from_iter(values.iter().map(|it| it.unwrap_or(Number::default_fill(to)))));
        Request {
            var,
            selection: picked.selection,
            array,
            expected: Some(expected),
            misfit: values.contains(&None),
        }
    }
}
