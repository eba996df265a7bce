//! Hosts that read what another has only just written.

use pinc_core::{Result, World};

use crate::case::{Case, FIRST, RECORDS, WIDTH, value};

/// Each rank reads alone, right after a collective write of what it has cached.
pub(crate) fn read_at_once(case: &Case<'_>) -> Result<()> {
    let (mut file, mut found) = (case.create()?, vec![0; case.height * WIDTH]);
    for version in [0, 2, 1] {
        for record in 0..RECORDS {
            case.columns().put(&mut file, version, record)?;
            file.get_independent("v", (record, .., ..), &mut found)?;
            case.assert_holds(&found, |at| value(version, record, at));
            case.world.barrier()?;
        }
    }
    file.close()
}

/// One rank after the other rewrites the file alone, at the same length. Each time all read it, as
/// one group and each on its own.
pub(crate) fn reopened(case: &Case<'_>) -> Result<()> {
    let single = World::single()?;
    let alone = Case { world: &single, ..case.clone() };
    case.write(0)?.close()?;
    for (turn, version) in (2..8).chain([1]).enumerate() {
        if turn % case.world.size() == case.world.rank() {
            let mut file = case.options.append(&single, &case.path)?;
            (0..RECORDS).try_for_each(|record| alone.rows().put(&mut file, version, record))?;
            file.close()?;
        }
        case.world.barrier()?;
        let file = if turn % 2 == 0 { case.open()? } else { alone.open()? };
        case.assert_holds(&file.get_vec("v", (1, .., ..))?, |at| value(version, 1, at));
        file.close()?;
        case.world.barrier()?;
    }
    Ok(())
}

/// The last host follows the file that the others write, as another job would.
pub(crate) fn follower(case: &Case<'_>) -> Result<()> {
    let is_follower = case.is_on_last_host();
    let group = case.world.split(is_follower.into(), 0)?;
    let own = Case { world: &group, ..case.with(|options| options.hint("publish", "sync")) };
    let mut created = (!is_follower).then(|| own.create()).transpose()?;
    created.iter_mut().try_for_each(|file| file.sync())?;
    case.world.barrier()?;
    let mut file = created.map_or_else(|| own.open(), Ok)?;
    for record in 0..RECORDS {
        case.world.barrier()?;
        if !is_follower {
            own.columns().put(&mut file, 0, record)?;
            file.sync()?;
        }
        case.world.barrier()?;
        if is_follower {
            file.sync()?;
            own.compare(&file, record + 1, FIRST)?;
        }
    }
    file.close()?;
    Ok(case.world.barrier()?)
}
