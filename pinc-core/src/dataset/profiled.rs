//! A wrapper that records each call of a container. It exists only if the process is profiled.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use pinc_comm::World;
use pinc_comm::internal::CommTimes;

use super::{Block, Container, Dataset, Facts, Model, Strings};
use crate::convert::Conversion;
use crate::format::{Change, Header, Spacing};
use crate::plan::Direction;
use crate::profile::{self, Kind, Measured, Recorder, Started};
use crate::request::Request;
use crate::selection::Pattern;
use crate::storage::Identity;
use crate::transfer::Stats;
use crate::{DataType, Error, Result};

#[derive(Debug)]
struct Profiled<C> {
    inner: C,
    meters: Meters,
}

#[derive(Debug)]
struct Meters {
    recorder: Arc<Recorder>,
    stats: Arc<Stats>,
    comm_times: Arc<CommTimes>,
}

/// A call that is under way, and what the meters showed before it.
type Before = (Started, Measured);

/// The call that opens a file, while it is under way.
pub(crate) struct Opener<'a> {
    world: &'a World,
    /// If the process is profiled: its start, and the time that the group had spent meeting by then.
    before: Option<(Started, [u64; 2])>,
}

fn met(world: &World) -> [u64; 2] {
    [&world.comm_times().waiting, &world.comm_times().exchange].map(|it| it.nanoseconds())
}

impl<'a> Opener<'a> {
    pub(crate) fn begin(world: &'a World) -> Self {
        Self { world, before: profile::is_on(world).then(|| (Started::now(), met(world))) }
    }

    /// Gives the file, which is profiled if the process is.
    pub(crate) fn finish(&self, call: &str, inner: impl Container + 'static) -> Box<Dataset> {
        let Some((started, before)) = self.before else { return Box::new(inner) };
        let waited = [0, 1].map(|phase| met(self.world)[phase] - before[phase]);
        let recorder =
            Recorder::new(self.world, &inner.path.to_string_lossy(), waited.iter().sum());
        let Some(recorder) = recorder.map(Arc::new) else { return Box::new(inner) };
        let (stats, comm_times) = (inner.stats().clone(), inner.world.comm_times().clone());
        let meters = Meters { recorder, stats, comm_times };
        let mut measured = meters.read();
        measured.times[..2].copy_from_slice(&waited);
        meters.recorder.end(started, Kind::of(call), &measured);
        Box::new(Profiled { inner, meters })
    }
}

impl Meters {
    #[inline]
    fn read(&self) -> Measured {
        let (CommTimes { waiting, exchange }, stats) = (&*self.comm_times, &*self.stats);
        let all = [waiting, exchange, &stats.conversion, &stats.compression, &stats.storage];
        let mut measured = Measured { stored: stats.bytes().into(), ..Measured::default() };
        measured.times[..all.len()].copy_from_slice(&all.map(|it| it.nanoseconds()));
        measured
    }

    #[inline]
    fn begin(&self) -> Before {
        (self.recorder.begin(), self.read())
    }

    #[inline]
    fn end(&self, (started, before): Before, kind: Kind<'_>, bytes: [u64; 2], records: u64) {
        let mut measured = Measured { bytes, records, ..self.read() };
        let counts = measured.times.iter_mut().zip(before.times);
        counts
            .chain(measured.stored.iter_mut().zip(before.stored))
            .for_each(|(now, then)| *now -= then);
        self.recorder.end(started, kind, &measured);
    }

    /// For a call that moves no values.
    fn time<T>(&self, name: &str, call: impl FnOnce() -> T) -> T {
        let (before, result) = (self.begin(), call());
        self.end(before, Kind::of(name), [0; 2], 0);
        result
    }

    #[inline]
    fn end_transfer(
        &self,
        before: Before,
        (header, records): (&Header, u64),
        call: Option<&str>,
        [puts, gets]: [&[Request<'_>]; 2],
    ) {
        let mut vars = puts.iter().chain(gets).map(|request| request.var);
        let only = vars.next().filter(|&first| vars.all(|var| var == first));
        let name = call.unwrap_or(if puts.is_empty() { "read" } else { "write" });
        let variable = only.map(|var| header.vars[var].name.as_str());
        let kind = Kind { variable, is_independent: call.is_none(), ..Kind::of(name) };
        let bytes = [puts, gets].map(|all| all.iter().map(Request::stored_size).sum());
        self.end(before, kind, bytes, header.records.saturating_sub(records));
    }
}

impl<C: Container> Deref for Profiled<C> {
    type Target = Model;

    #[inline]
    fn deref(&self) -> &Model {
        &self.inner
    }
}

impl<C: Container> DerefMut for Profiled<C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Model {
        &mut self.inner
    }
}

/// Methods that only pass their call on, with or without a name in the profile.
macro_rules! forward {
    ($($($name:literal)? fn $method:ident($this:ident: $type:ty $(, $argument:ident: $its:ty)*) $(-> $result:ty)?;)*) => {$(
        fn $method($this: $type $(, $argument: $its)*) $(-> $result)? {
            forward!(@call $this $(, $name)?; $this.inner.$method($($argument),*))
        }
    )*};
    (@call $this:ident; $call:expr) => { $call };
    (@call $this:ident, $name:literal; $call:expr) => { $this.meters.time($name, || $call) };
}

impl<C: Container> Container for Profiled<C> {
    forward! {
        fn conversion(self: &Self, direction: Direction, var: usize, given: DataType) -> Result<Conversion>;
        fn check_readable(self: &Self, var: usize, indices: &Pattern, allocates: bool) -> Result<()>;
        fn note_refusal(self: &Self, why: &Error);
        fn salvage(self: &mut Self);
        fn facts(self: &Self) -> Facts;
        fn stats(self: &Self) -> &Arc<Stats>;
        fn identity(self: &Self) -> std::io::Result<Identity>;
        fn defer_fill(self: &mut Self);
        "change mode" fn expect_independent(self: &mut Self, expected: bool) -> Result<()>;
        "fill record" fn fill_record(self: &mut Self, var: Result<usize>, record: u64) -> Result<()>;
        "truncate" fn truncate(self: &mut Self, dim: usize, len: u64) -> Result<()>;
        "redefine" fn prepare_change(self: &mut Self) -> Result<()>;
        "change header" fn patch(self: &mut Self, change: Option<&mut Change<'_>>) -> Result<bool>;
        "define" fn store_definitions(self: &mut Self, old: &Header, spacing: &Spacing) -> Result<()>;
        "sync" fn sync(self: &mut Self) -> Result<()>;
        "sync" fn sync_alone(self: &mut Self) -> Result<()>;
        "count records" fn count_all(self: &mut Self) -> Result<()>;
        "copy chunks" fn export_chunks(self: &Self, var: usize) -> Result<Block>;
        "copy chunks" fn import_chunks(self: &mut Self, var: usize, start: &[u64], block: Block) -> Result<()>;
        "read strings" fn read_strings(self: &Self, call: Option<&'static str>, own: Option<Strings<'_>>) -> Result<Vec<Vec<u8>>>;
        "write strings" fn write_strings(self: &mut Self, own: Option<(Strings<'_>, &[&[u8]])>) -> Result<()>;
    }

    fn write_and_read(
        &mut self,
        call: Option<&'static str>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let (before, records) = (self.meters.begin(), self.header.records);
        let result = self.inner.write_and_read(call, puts, gets);
        self.meters.end_transfer(before, (&self.header, records), call, [puts, gets]);
        result
    }

    fn read_only(&self, call: Option<&'static str>, gets: &mut [Request<'_>]) -> Result<()> {
        let (before, result) = (self.meters.begin(), self.inner.read_only(call, gets));
        self.meters.end_transfer(before, (&self.header, u64::MAX), call, [&[], gets]);
        result
    }

    fn read_run(
        &mut self,
        var: usize,
        values: Range<u64>,
        packed: &mut [u8],
    ) -> Option<Result<()>> {
        // One that is declined goes on as a request.
        let (before, result) = (self.meters.begin(), self.inner.read_run(var, values, packed)?);
        let kind = Kind { variable: Some(self.header.vars[var].name.as_str()), ..Kind::of("read") };
        self.meters.end(before, kind, [0, packed.len() as u64], 0);
        Some(result)
    }

    fn close(self: Box<Self>) -> Result<()> {
        let Self { inner, meters } = *self;
        meters.time("close", || Box::new(inner).close())
    }

    fn abort(self: Box<Self>) -> Result<()> {
        let Self { inner, meters } = *self;
        meters.time("abort", || Box::new(inner).abort())
    }

    fn recorder(&self) -> Option<&Arc<Recorder>> {
        Some(&self.meters.recorder)
    }
}
