//! Each call to storage fails in turn, and a file system really fills up.

use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use pinc_core::{ErrorKind, Options};
use pinc_tests::Operation::{self, Allocate, Read, Sync, SyncName, Write};
use pinc_tests::{Caches, Promise, STEPS, STRATEGIES, Spy, Story};
use pinc_tests::{assert_fails, built, ranks, ranks_on, scratch, series, succeed, words};

use crate::neighbours;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    /// One call fails.
    Once(i32),
    /// So do all that follow.
    Lasting(i32),
    /// One call moves half of its bytes, and the next that the rank makes fails.
    Torn(i32),
    Short,
    Interrupted,
}

/// Tells a story with trouble at the call `at`, and gives the kind of that call if there is one.
fn tell(story: Story, strategy: &str, trouble: Trouble, at: usize) -> Option<Operation> {
    let (path, spy, steps) = (scratch(), Spy::default(), AtomicUsize::new(0));
    story.prepare(&path);
    let hit = Arc::new(Mutex::new(None));
    let (first, mut calls, mut torn) = (hit.clone(), 0.., None);
    spy.set_rule(move |call| {
        let is_transfer = matches!(call.operation, Read | Write);
        let counts = match trouble {
            Trouble::Once(_) | Trouble::Lasting(_) => true,
            Trouble::Torn(_) | Trouble::Short => {
                is_transfer && call.bytes.end - call.bytes.start > 8
            }
            // The others are not interrupted, or are retried below the seam.
            Trouble::Interrupted => is_transfer || matches!(call.operation, Sync | Allocate),
        };
        let is_due = counts && calls.next() == Some(at);
        let mut first = first.lock().unwrap();
        *first = first.or(is_due.then_some(call.operation));
        let fail = |code| Err(io::Error::from_raw_os_error(code));
        match trouble {
            Trouble::Once(code) if is_due => fail(code),
            Trouble::Lasting(code) if first.is_some() => fail(code),
            Trouble::Interrupted if is_due => fail(libc::EINTR),
            Trouble::Torn(_) | Trouble::Short if is_due => {
                torn = Some(call.rank);
                Ok((call.bytes.end - call.bytes.start) as usize / 2)
            }
            Trouble::Torn(code) if torn.take_if(|rank| *rank == call.rank).is_some() => fail(code),
            _ => Ok(usize::MAX),
        }
    });
    let results = ranks(3, |world| {
        let options = spy.options(world.rank()).hint("strategy", strategy);
        Ok(story.tell((world, options, &path), |step| Ok(_ = steps.fetch_max(step, SeqCst))))
    });

    let hit = (*hit.lock().unwrap())?;
    let case = format!("{story:?}, {strategy}, {trouble:?} at call {at}, {hit:?}: {results:?}");
    let codes =
        Vec::from_iter(results.iter().map(|it| it.as_ref().err().map(|it| it.raw_os_error())));
    match trouble {
        Trouble::Short | Trouble::Interrupted => assert_eq!(codes, [None; 3], "{case}"),
        // The write finds out whether it needed the blocks, and the next sync tries the name again.
        Trouble::Once(_) if matches!(hit, Allocate | SyncName) && codes == [None; 3] => {}
        // Data moves in place if no copy can be made, and in smaller spans if there is little room.
        Trouble::Once(_) | Trouble::Torn(_)
            if matches!(story, Story::Extend | Story::Shift)
                && steps.load(SeqCst) == STEPS.len() =>
        {
            let lacks_room =
                matches!(trouble, Trouble::Once(libc::EDQUOT) | Trouble::Torn(libc::ENOSPC));
            assert!(lacks_room && codes == [None; 3], "{case}");
        }
        Trouble::Once(code) | Trouble::Lasting(code) | Trouble::Torn(code) => {
            assert_eq!(codes, [Some(Some(code)); 3], "{case}");
        }
    }
    let promise = Promise { steps: steps.into_inner(), ..Promise::default() };
    story.check(&path, promise).unwrap_or_else(|damage| panic!("{damage}: {case}"));
    let is_kept = results[0].as_ref().is_err_and(|it| it.to_string().contains("keeps the name"));
    // A draft and the link to it.
    assert_eq!(neighbours(&path).len(), 1 + 2 * usize::from(is_kept), "{case}");
    Some(hit)
}

fn each_call_in_turn(trouble: Trouble, strategy: &str) -> Vec<Operation> {
    let calls = |story| (0..).map_while(move |at| tell(story, strategy, trouble, at));
    let calls = Vec::from_iter(Story::IN_STEP.into_iter().flat_map(calls));
    println!("{trouble:?} met {} calls", calls.len());
    assert!(calls.len() > 30);
    calls
}

#[test]
fn each_call_fails_once() {
    use Operation::*;
    let calls = each_call_in_turn(Trouble::Once(libc::EIO), "two_phase");
    let kinds = [Open, Read, Write, Length, SetLength, Allocate, Sync, Close, Rename, SyncName];
    assert!(kinds.iter().all(|kind| calls.contains(kind)));
    each_call_in_turn(Trouble::Once(libc::EDQUOT), "gather");
}

#[test]
fn the_disk_is_full_from_each_call_on() {
    each_call_in_turn(Trouble::Lasting(libc::ENOSPC), "auto");
}

#[test]
fn each_transfer_fails_half_way() {
    each_call_in_turn(Trouble::Torn(libc::ENOSPC), "auto");
}

#[test]
fn each_call_is_short_or_interrupted() {
    each_call_in_turn(Trouble::Short, "auto");
    each_call_in_turn(Trouble::Interrupted, "auto");
}

#[test]
fn a_file_that_has_filled_the_disk_can_be_created_anew() {
    let (path, spy) = (scratch(), Spy::default());
    std::fs::write(&path, [1; 9000]).unwrap();
    let old = std::os::unix::fs::MetadataExt::ino(&path.metadata().unwrap());
    spy.set_rule(move |call| match call.operation {
        Allocate | Write if call.file != old => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
        _ => Ok(usize::MAX),
    });
    ranks(2, |world| series(world, &spy.options(world.rank()), &path, 2)?.0.close());
    assert!(netcdf::open(&path).is_ok() && neighbours(&path) == ["out.nc"]);
}

/// The kernel reports a failed write-back once, and has dropped the data.
#[test]
fn a_failed_sync_is_not_forgotten() {
    let (path, spy, mut syncs) = (scratch(), Spy::default(), 0..);
    spy.set_rule(move |call| match call.operation {
        Sync if syncs.next() == Some(0) => Err(io::Error::from_raw_os_error(libc::EIO)),
        _ => Ok(usize::MAX),
    });
    ranks(2, |world| {
        let (mut file, var) = series(world, &spy.options(world.rank()), &path, 2)?;
        file.put(var, (0, world.rank()), &1)?;
        (0..2).for_each(|_| assert_fails(file.sync(), ErrorKind::Io, &["fsync"]));
        assert_fails(file.close(), ErrorKind::Io, &["fsync"]);
        Ok(())
    });
}

#[test]
fn hosts_with_caches_of_their_own_lose_nothing() {
    for (story, strategy) in
        Story::IN_STEP.into_iter().flat_map(|it| STRATEGIES.map(|way| (it, way)))
    {
        for hosts in [&[0, 1][..], &[0, 1, 2, 0, 1]] {
            let (path, nfs) = (scratch(), Caches::default());
            story.prepare(&path);
            ranks_on(hosts, |world| {
                let options = nfs.options(hosts[world.rank()]).hint("strategy", strategy);
                // What has not reached the server is what a host that dies takes with it.
                let check = |steps| {
                    let check =
                        || story.check(&path, Promise { steps, ..Promise::default() }).unwrap();
                    world.barrier()?;
                    (world.rank() == 0).then(check);
                    Ok(world.barrier()?)
                };
                story.tell((world, options, &path), check)
            });
        }
    }
}

/// Which shows that the double is harsh enough, and what the hint is for.
#[test]
fn such_hosts_do_lose_data_if_they_are_called_coherent() {
    let (path, nfs, story) = (scratch(), Caches::default(), Story::Append);
    story.prepare(&path);
    ranks_on(&[0, 1], |world| {
        let options: Options = nfs.options(world.rank() as u64).hint("coherent", true);
        story.tell((world, options.hint("strategy", "direct"), &path), |_| Ok(()))
    });
    assert!(story.check(&path, Promise { steps: STEPS.len(), ..Promise::default() }).is_err());
}

/// A tmpfs in a namespace of its own, with ever more room.
#[test]
fn a_file_system_really_fills_up() {
    const SCRIPT: &str = r#"mount -t tmpfs -o size="$1"k none "$2" && cp "$3" "$2" &&
        "$4" run -n 3 -- "$5" rank "$2/out.nc" "$6" two_phase && cp "$2/out.nc" "$3" && ls -A "$2""#;
    for story in Story::IN_STEP {
        let mut failures = 0;
        for step in 0.. {
            let (path, small) = (scratch(), scratch());
            story.prepare(&path);
            let kib = match story {
                Story::Compress => path.metadata().unwrap().len() / 4096 * 4 + 4 + 8 * step,
                _ => 144 + 44 * step,
            };
            let mut command = Command::new("unshare");
            command.args(words("--map-root-user --mount sh -c")).args([
                SCRIPT,
                "-",
                &kib.to_string(),
            ]);
            command.args([small.parent().unwrap(), &path, &built("pinc"), &built("drill")]);
            let output = succeed(command.arg(format!("{story:?}")).env("PINC_BACKEND", "tcp"));
            assert!(!output.contains(".pinc-"), "{output}");

            let steps = output.lines().filter_map(|line| line.split_once(" step ")).map(|it| it.1);
            let steps =
                steps.map(|it| it.rsplit(' ').next().unwrap().parse().unwrap()).max().unwrap();
            story.check(&path, Promise { steps, ..Promise::default() }).unwrap();
            if steps == STEPS.len() {
                break;
            }
            assert_eq!(output.matches("No space left on device").count(), 3, "{output}");
            failures += 1;
        }
        assert!(failures >= 3, "{story:?}");
    }
}
