//! What a job does to a file while tests make things go wrong, and what must be left of the file.

use std::ops::Range;
use std::path::Path;

use pinc_core::{File, Global, Options, Result, Schema, World};

use crate::ranks;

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
    /// In a new file with other values, which is created atomically.
    Checkpoint,
}

/// What the calls that have returned have promised of the file.
#[derive(Clone, Copy, Debug)]
pub struct Promise {
    /// How many of the [`STEPS`] have succeeded, on any rank.
    pub steps: usize,
    /// Whether the machine has lost all that was not synced, and not just the job.
    pub power_cut: bool,
}

fn values(generation: usize, var: &str, record: usize, part: [Range<usize>; 2]) -> Vec<i32> {
    let base = 10_000_000 * generation + 1_000_000 * record + 7000 * usize::from(var.as_bytes()[0]);
    let [rows, columns] = part;
    rows.flat_map(|y| columns.clone().map(move |x| (base + y * WIDTH + x) as i32)).collect()
}

/// Ranks share the rows of `b`, and each row of the others.
fn put(world: &World, file: &mut File, generation: usize, var: &str, record: usize) -> Result<()> {
    let share =
        |len: usize| len * world.rank() / world.size()..len * (world.rank() + 1) / world.size();
    let [y, x] = if var == "b" { [share(ROWS), 0..WIDTH] } else { [0..ROWS, share(WIDTH)] };
    let values = values(generation, var, record, [y.clone(), x.clone()]);
    match var {
        "fixed" => file.put(var, (y, x), &values),
        _ => file.put(var, (record, y, x), &values),
    }
}

fn begin(world: &World, mut schema: Schema, generation: usize) -> Result<File> {
    let time = schema.add_unlimited_dimension("time")?;
    let (y, x) = (schema.add_dimension("y", ROWS)?, schema.add_dimension("x", WIDTH)?);
    schema.put_attribute(Global, "history", "old")?;
    schema.add_variable::<i32>("fixed", &[y, x])?;
    schema.add_variable::<i32>("a", &[time, y, x])?;
    schema.add_variable::<i32>("b", &[time, y, x])?;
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
    pub const ALL: [Self; 5] =
        [Self::Append, Self::Publish, Self::Annotate, Self::Extend, Self::Checkpoint];

    /// Writes the file that all stories start from.
    pub fn prepare(path: &Path) {
        ranks(1, |world| begin(world, pinc_core::create(world, path)?, 1)?.close());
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
            _ => options,
        };
        let (options, generation) = (options.hint("round_size", "8K"), self.generation());
        step()?;
        let mut file = if self == Self::Checkpoint {
            let schema = options.atomic(true).create(world, path)?;
            step().and_then(|()| begin(world, schema, generation))?
        } else {
            let file = options.append(world, path)?;
            step().and_then(|()| self.redefine(file.redefine()?))?
        };
        for record in OLD..ALL {
            if record == ALL - 1 {
                step().and_then(|()| file.sync())?;
            }
            step().and_then(|()| put(world, &mut file, generation, "a", record))?;
            step().and_then(|()| put(world, &mut file, generation, "b", record))?;
        }
        step().and_then(|()| file.close())?;
        step()
    }

    fn generation(self) -> usize {
        if self == Self::Checkpoint { 2 } else { 1 }
    }

    fn redefine(self, mut schema: Schema) -> Result<File> {
        if matches!(self, Self::Annotate | Self::Extend) {
            schema.put_attribute(Global, "history", "new, and longer than before")?;
        }
        if self == Self::Extend {
            let [time, x] = ["time", "x"].map(|name| schema.dimension(name).unwrap().id());
            for (name, dims) in [("more", &[x][..]), ("c", &[time, x])] {
                let var = schema.add_variable::<i32>(name, dims)?;
                schema.set_variable_fill(var, true)?;
            }
        }
        Ok(schema.finish()?)
    }

    /// Checks with libnetcdf that the file is as the contracts say.
    pub fn check(self, path: &Path, promise: Promise) -> Result<(), Box<dyn std::error::Error>> {
        let (file, Promise { steps, power_cut }) = (netcdf::open(path)?, promise);
        let read = |name| -> Result<Vec<i32>, netcdf::Error> {
            file.variable(name).map_or(Ok(Vec::new()), |var| var.get_values(..))
        };
        let count = file.dimension_len("time").ok_or("there is no time")?;
        let done = |name| STEPS[..steps].iter().filter(|&&step| step == name).count();
        let synced = if done("sync") > 0 { ALL - 1 } else { OLD };

        // The records that there must be, and how many must have their `a` and their `b`.
        let (least, whole) = match self {
            Self::Publish | Self::Checkpoint if done("close") > 0 => (ALL, [count; 2]),
            Self::Checkpoint if count > OLD => (ALL, [count; 2]),
            Self::Checkpoint => (OLD, [count; 2]),
            Self::Publish => (synced, [count; 2]),
            _ if power_cut => (synced, [synced; 2]),
            _ => (OLD + done("a"), [count, (count - 1).max(OLD + done("b"))]),
        };
        demand!((least..=ALL).contains(&count), "there are {count} records, not {least} or more");
        let generation = if count > OLD { self.generation() } else { 1 };
        for (name, records) in [("fixed", 1), ("a", whole[0]), ("b", whole[1])] {
            let found = read(name)?;
            for (record, found) in found.chunks(ROWS * WIDTH).enumerate().take(records) {
                let expected = values(generation, name, record, [0..ROWS, 0..WIDTH]);
                demand!(found == expected, "record {record} of `{name}` is damaged");
            }
            demand!(found.len() >= records * ROWS * WIDTH, "`{name}` is missing");
        }

        let is_new =
            file.attribute("history").ok_or("there is no history")?.value()? != "old".into();
        let changes = matches!(self, Self::Annotate | Self::Extend);
        let must_be_new = changes && done(if power_cut { "sync" } else { "define" }) > 0;
        demand!(is_new || !must_be_new, "the new header is lost");
        let added = if is_new && self == Self::Extend { WIDTH } else { 0 };
        demand!(read("more")? == vec![FILL; added], "`more` is damaged");
        demand!(read("c")?.starts_with(&vec![FILL; added * whole[0]]), "`c` is damaged");

        // libnetcdf reads zeros where a file is too short.
        let own = pinc_core::open(&World::single()?, path)?;
        Ok(own.get_vec::<i32>("b", (0..whole[0], .., ..)).map(drop)?)
    }
}
