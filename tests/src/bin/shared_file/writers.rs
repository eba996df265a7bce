//! Hosts that write beside each other, into pages that they share and have cached.

use pinc_core::{File, Global, Result};

use crate::case::{Case, FIRST, RECORDS, SECOND, Share};
use crate::{FILLED, STRIPED};

fn finish(case: &Case<'_>, file: File, values: crate::Values) -> Result<()> {
    case.compare(&file, RECORDS, values)?;
    file.close()
}

pub(crate) fn collective(case: &Case<'_>) -> Result<()> {
    finish(case, case.write(0)?, FIRST)
}

/// A call for each row.
pub(crate) fn tiny(case: &Case<'_>) -> Result<()> {
    let mut file = case.create()?;
    for record in 0..RECORDS {
        for y in 0..case.height {
            Share { rows: y..y + 1, ..case.columns() }.put(&mut file, 0, record)?;
        }
    }
    finish(case, file, FIRST)
}

pub(crate) fn sync(case: &Case<'_>) -> Result<()> {
    let mut file = case.create()?;
    for record in 0..RECORDS {
        case.columns().put(&mut file, 0, record)?;
        file.sync()?;
        case.compare(&file, record + 1, FIRST)?;
    }
    file.close()
}

pub(crate) fn append(case: &Case<'_>) -> Result<()> {
    case.create()?.close()?;
    for record in 0..RECORDS {
        let mut file = case.options.append(case.world, &case.path)?;
        case.compare(&file, record, FIRST)?;
        case.columns().put(&mut file, 0, record)?;
        file.close()?;
    }
    Ok(())
}

pub(crate) fn fill(case: &Case<'_>) -> Result<()> {
    let mut file = case.with(|options| options.fill(true)).create()?;
    for record in 0..RECORDS {
        file.fill_record("v", record)?;
        case.odd_columns().put(&mut file, 0, record)?;
    }
    finish(case, file, FILLED)
}

/// The gaps hold what other hosts have written.
pub(crate) fn strided(case: &Case<'_>) -> Result<()> {
    let mut file = case.write(0)?;
    case.compare(&file, RECORDS, FIRST)?;
    (0..RECORDS).try_for_each(|record| case.odd_columns().put(&mut file, 1, record))?;
    finish(case, file, STRIPED)
}

/// After each record, the header grows by about `bytes`.
pub(crate) fn redefine(case: &Case<'_>, bytes: usize, move_data: &str) -> Result<()> {
    let mut file = case.with(|options| options.hint("move_data", move_data)).create()?;
    for record in 0..RECORDS {
        case.columns().put(&mut file, 0, record)?;
        let mut schema = file.redefine()?;
        schema.put_attribute(Global, &format!("note{record}"), "n".repeat(bytes))?;
        file = schema.finish()?;
        case.compare(&file, record + 1, FIRST)?;
    }
    file.close()
}

pub(crate) fn background(case: &Case<'_>) -> Result<()> {
    let mut output = case.create()?.into_background();
    for record in 0..RECORDS {
        let share = case.columns();
        let values = share.values(0, record);
        output.batch(values, move |values, batch| batch.put("v", share.at(record), values));
    }
    case.compare(output.wait()?, RECORDS, FIRST)?;
    output.close()
}

pub(crate) fn independent(case: &Case<'_>, share: Share) -> Result<()> {
    let mut file = case.create()?;
    (0..RECORDS).try_for_each(|record| share.put_alone(&mut file, 0, record))?;
    file.sync()?;
    finish(case, file, FIRST)
}

/// No host may write its fill back over another's values.
pub(crate) fn independent_fill(case: &Case<'_>) -> Result<()> {
    let mut file = case.with(|options| options.fill(true)).create()?;
    for record in 0..RECORDS {
        file.fill_record("v", record)?;
        case.rows().put_alone(&mut file, 0, record)?;
    }
    file.sync()?;
    finish(case, file, FIRST)
}

/// Independent writes into pages that every host has read.
pub(crate) fn rewrite(case: &Case<'_>) -> Result<()> {
    let mut file = case.write(0)?;
    case.compare(&file, RECORDS, FIRST)?;
    case.world.barrier()?;
    (0..RECORDS).try_for_each(|record| case.rows().put_alone(&mut file, 1, record))?;
    file.sync()?;
    finish(case, file, SECOND)
}

/// The same by one rank at a time.
pub(crate) fn turns(case: &Case<'_>) -> Result<()> {
    let mut file = case.write(0)?;
    case.compare(&file, RECORDS, FIRST)?;
    case.world.barrier()?;
    for rank in 0..case.world.size() {
        if rank == case.world.rank() {
            (0..RECORDS).try_for_each(|record| case.rows().put_alone(&mut file, 1, record))?;
        }
        file.sync()?;
    }
    finish(case, file, SECOND)
}
