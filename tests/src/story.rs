//! What a job does to a file while tests make things go wrong, and what must be left of the file.

use std::ops::Range;
use std::path::Path;

use pinc_core::{Encoding, File, Format, Global, Options, Result, Schema, Selection, World};

use crate::{Spy, ranks};

const ROWS: usize = 12;
const WIDTH: usize = 500;
const FILL: i32 = -2_147_483_647;
/// The records that the file has before, and after.
const OLD: usize = 2;
const ALL: usize = 5;

/// The calls of every story. A record takes two.
pub const STEPS: [&str; 10] = ["open", "define", "a", "b", "a", "b", "sync", "a", "b", "close"];

/// Each adds three records to the file of [`prepare`](Self::prepare).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Story {
    /// And nothing else.
    Append,
    /// Under `publish=sync`.
    Publish,
    /// After a change of attributes, for which the header has room.
    Annotate,
    /// After new variables, for which the data must move.
    Extend,
    /// After a change of attributes that rewrites several pages of the header.
    Rewrite,
    /// As `Extend`, with the data moved in place.
    Shift,
    /// In a new file with other values, which is created atomically.
    Checkpoint,
    /// As `Extend`, in netCDF-4 with chunks that span ranks and records.
    Compress,
    /// From a thread, while the program goes on.
    Background,
    /// With independent writes.
    Independent,
    /// While [another writer](Self::write_beside) adds a record of its own.
    Shared,
}

/// What the calls that have returned have promised of the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Promise {
    /// How many of the [`STEPS`] have succeeded, on any rank.
    pub steps: usize,
    /// Whether the machine has lost all that was not synced, and not just the job.
    pub power_cut: bool,
    /// Whether a rank has ended by an error or an exit, after which independent writes are counted
    /// that other ranks may not have matched.
    pub is_orderly: bool,
}

fn values(generation: usize, var: &str, record: usize, part: [Range<usize>; 2]) -> Vec<i32> {
    let base = 10_000_000 * generation + 1_000_000 * record + 7000 * usize::from(var.as_bytes()[0]);
    let [rows, columns] = part;
    rows.flat_map(|y| columns.clone().map(move |x| (base + y * WIDTH + x) as i32)).collect()
}

/// Ranks share the rows of `b`, and each row of the others.
fn share(world: &World, generation: usize, var: &str, record: usize) -> (Selection, Vec<i32>) {
    let share =
        |len: usize| len * world.rank() / world.size()..len * (world.rank() + 1) / world.size();
    let [y, x] = if var == "b" { [share(ROWS), 0..WIDTH] } else { [0..ROWS, share(WIDTH)] };
    let values = values(generation, var, record, [y.clone(), x.clone()]);
    (if var == "fixed" { (y, x).into() } else { (record, y, x).into() }, values)
}

fn put(world: &World, file: &mut File, generation: usize, var: &str, record: usize) -> Result<()> {
    let (selection, values) = share(world, generation, var, record);
    file.put(var, selection, &values)
}

fn begin(world: &World, mut schema: Schema, generation: usize) -> Result<File> {
    let time = schema.add_unlimited_dimension("time")?;
    let (y, x) = (schema.add_dimension("y", ROWS)?, schema.add_dimension("x", WIDTH)?);
    schema.put_attribute(Global, "history", "old")?;
    schema.put_attribute(Global, "pages", "0123456789".repeat(1000))?;
    schema.add_variable::<i32>("fixed", &[y, x])?;
    schema.add_variable::<i32>("a", &[time, y, x])?;
    schema.add_variable::<i32>("b", &[time, y, x])?;
    if schema.format().is_netcdf4() {
        schema.set_encoding("a", Encoding::new().chunks(&[3, 5, 200]).deflate(1))?;
    }
    let mut file = schema.finish()?;
    put(world, &mut file, generation, "fixed", 0)?;
    for record in 0..OLD {
        put(world, &mut file, generation, "a", record)?;
        put(world, &mut file, generation, "b", record)?;
    }
    Ok(file)
}

macro_rules! demand {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*).into());
        }
    };
}

impl Story {
    /// Every story.
    pub const ALL: [Self; 11] = {
        use Story::*;
        [
            Append,
            Publish,
            Annotate,
            Extend,
            Rewrite,
            Shift,
            Checkpoint,
            Compress,
            Background,
            Independent,
            Shared,
        ]
    };

    /// Those in which all ranks hear of a failure in the same step.
    pub const IN_STEP: [Self; 8] = *Self::ALL.first_chunk().unwrap();

    /// What the other writer of [`Shared`](Self::Shared) does.
    pub fn write_beside(path: &Path) {
        ranks(1, |world| {
            let mut file = Options::new().fill(true).append(world, path)?;
            ["a", "b"].into_iter().try_for_each(|var| put(world, &mut file, 1, var, ALL))?;
            file.close()
        });
    }

    /// Writes the file that it starts from.
    pub fn prepare(self, path: &Path) {
        let options = Options::new().format(if self == Self::Compress {
            Format::Netcdf4
        } else {
            Format::Cdf5
        });
        ranks(1, |world| begin(world, options.create(world, path)?, 1)?.close());
    }

    /// Calls `before` with the number of each of the [`STEPS`], and at the end with their count.
    pub fn tell(
        self,
        (world, options, path): (&World, Options, &Path),
        mut before: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let mut steps = 0..;
        let mut step = || before(steps.next().unwrap());
        let options = match self {
            Self::Publish => options.hint("publish", "sync").hint("sync_on_close", true),
            Self::Shared => options.fill(true),
            _ => options,
        };
        // Small windows make several spans.
        let (how, size) = if self == Self::Shift { ("in_place", "2K") } else { ("copy", "8K") };
        let options = options.hint("move_data", how).hint("round_size", size);
        let generation = self.generation();
        step()?;
        let mut file = if self == Self::Checkpoint {
            let schema = options.atomic(true).create(world, path)?;
            step().and_then(|()| begin(world, schema, generation))?
        } else {
            let file = options.append(world, path)?;
            step().and_then(|()| self.redefine(file.redefine()?))?
        };
        let calls = (OLD..ALL).flat_map(|record| [(record, "a"), (record, "b")]);
        if self == Self::Background {
            let mut output = file.into_background();
            for (record, var) in calls {
                if (record, var) == (ALL - 1, "a") {
                    step().and_then(|()| output.sync())?;
                }
                step()?;
                let own = share(world, generation, var, record);
                output.batch(own, move |(selection, values), it| it.put(var, selection, values));
            }
            return step().and_then(|()| output.close()).and_then(|()| step());
        }
        for (record, var) in calls {
            if (record, var) == (ALL - 1, "a") {
                step().and_then(|()| file.sync())?;
            }
            step()?;
            let (selection, values) = share(world, generation, var, record);
            match self {
                Self::Independent => file.put_independent(var, selection, &values)?,
                _ => file.put(var, selection, &values)?,
            }
        }
        step().and_then(|()| file.close())?;
        step()
    }

    fn changes_header(self) -> bool {
        matches!(self, Self::Annotate | Self::Extend | Self::Rewrite | Self::Shift | Self::Compress)
    }

    fn adds_variables(self) -> bool {
        matches!(self, Self::Extend | Self::Shift | Self::Compress)
    }

    fn generation(self) -> usize {
        if self == Self::Checkpoint { 2 } else { 1 }
    }

    fn redefine(self, mut schema: Schema) -> Result<File> {
        if self.changes_header() {
            let text = if self == Self::Annotate { "new" } else { "new, and longer than before" };
            schema.put_attribute(Global, "history", text)?;
        }
        if self.adds_variables() {
            let [time, x] = ["time", "x"].map(|name| schema.dimension(name).unwrap().id());
            for (name, dims) in [("more", &[x][..]), ("c", &[time, x])] {
                let var = schema.add_variable::<i32>(name, dims)?;
                schema.set_variable_fill(var, true)?;
            }
        }
        Ok(schema.finish()?)
    }

    /// Whether a change in place has been left half done.
    pub fn is_interrupted(path: &Path) -> bool {
        let bytes = std::fs::read(path).unwrap();
        !bytes.starts_with(b"CDF") && !bytes.starts_with(b"\x89HDF")
    }

    /// No reader may take such a file for sound, unless it reads right. The next writer finishes it.
    fn finish_change(self, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
        let world = World::single()?;
        demand!(netcdf::open(path).is_err(), "libnetcdf opens a file that is half changed");
        match pinc_core::open(&world, path) {
            Ok(file) => {
                let expected = values(1, "fixed", 0, [0..ROWS, 0..WIDTH]);
                demand!(
                    self == Self::Rewrite && file.get_vec::<i32>("fixed", ..)? == expected,
                    "it reads wrong"
                );
            }
            Err(error) => {
                demand!(self != Self::Rewrite && error.to_string().contains("--repair"), "{error}")
            }
        }
        ranks(2, |world| Spy::default().options(world.rank()).append(world, path)?.close());
        Ok(())
    }

    /// Checks with libnetcdf that the file is as the contracts say.
    pub fn check(self, path: &Path, promise: Promise) -> Result<(), Box<dyn std::error::Error>> {
        if Self::is_interrupted(path) {
            self.finish_change(path)?;
        }
        let (file, Promise { steps, power_cut, is_orderly }) = (crate::libnetcdf(path)?, promise);
        let read = |name| -> Result<Vec<i32>, netcdf::Error> {
            file.variable(name).map_or(Ok(Vec::new()), |var| var.get_values(..))
        };
        let count = file.dimension_len("time").ok_or("there is no time")?;
        let done = |name| STEPS[..steps].iter().filter(|&&step| step == name).count();
        let synced = if done("sync") > 0 { ALL - 1 } else { OLD };

        // The records that there must be, and how many must be whole.
        let (least, whole) = match self {
            Self::Shared => (ALL + 1, OLD + done("b")),
            _ if done("close") > 0
                && (!power_cut
                    || matches!(self, Self::Publish | Self::Checkpoint | Self::Compress)) =>
            {
                (ALL, count)
            }
            Self::Checkpoint if count > OLD => (ALL, count),
            Self::Checkpoint => (OLD, count),
            Self::Publish | Self::Compress => (synced, count),
            _ if power_cut => (synced, synced),
            Self::Independent if is_orderly => (synced, synced),
            Self::Background | Self::Independent => (synced, count),
            // No record of `c` is written, so each waits for the next.
            Self::Extend | Self::Shift => (synced.max(OLD + done("a") - 1), count),
            _ => (OLD + done("b"), count),
        };
        demand!(
            (least..=ALL.max(least)).contains(&count),
            "there are {count} records, not {least} or more"
        );
        let generation = if count > OLD { self.generation() } else { 1 };
        for (name, records) in [("fixed", 1), ("a", whole), ("b", whole)] {
            let found = read(name)?;
            for (record, found) in found.chunks(ROWS * WIDTH).enumerate() {
                let expected = values(generation, name, record, [0..ROWS, 0..WIDTH]);
                let is_due = record < records || record == ALL;
                demand!(!is_due || found == expected, "record {record} of `{name}` is damaged");
            }
            demand!(found.len() >= records * ROWS * WIDTH, "`{name}` is missing");
        }

        let is_new =
            file.attribute("history").ok_or("there is no history")?.value()? != "old".into();
        let must_be_new =
            self.changes_header() && done(if power_cut { "sync" } else { "define" }) > 0;
        demand!(is_new || !must_be_new, "the new header is lost");
        let added = if is_new && self.adds_variables() { WIDTH } else { 0 };
        demand!(read("more")? == vec![FILL; added], "`more` is damaged");
        demand!(read("c")?.starts_with(&vec![FILL; added * whole]), "`c` is damaged");

        // libnetcdf reads zeros where a file is too short.
        let own = pinc_core::open(&World::single()?, path)?;
        Ok(own.get_vec::<i32>("b", (0..whole, .., ..)).map(drop)?)
    }
}
