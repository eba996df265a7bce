//! The job stops between any two calls to storage, and perhaps the power goes too. One run's calls
//! are noted, and each such file is made from them.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use fastrand::Rng;
use pinc_tests::Operation::{Rename, SetLength, Sync, SyncName, Write};
use pinc_tests::{Call, Promise, Spy, Story, ranks, scratch};

/// A disk writes a page whole or not at all.
const PAGE: u64 = 4096;

/// What has the file's name after `calls`. Of what was not synced, only what `survives` is there.
/// A sync covers only its own rank's calls, as ranks may be on different hosts.
fn replay(old: (u64, &[u8]), calls: &[Call], mut survives: impl FnMut() -> bool) -> Vec<u8> {
    let (mut named, mut files) = (old.0, HashMap::from([(old.0, old.1.to_vec())]));
    for (index, call) in calls.iter().enumerate() {
        let is_synced = calls[index..].iter().any(|later| match call.operation {
            Rename => later.operation == SyncName,
            _ => (later.operation, later.rank, later.file) == (Sync, call.rank, call.file),
        });
        let file = files.entry(call.file).or_default();
        match call.operation {
            Write => {
                let (start, end) = (call.bytes.start, call.bytes.end);
                for page in (start / PAGE..end.div_ceil(PAGE)).filter(|_| is_synced || survives()) {
                    let [from, to] = [start.max(page * PAGE), end.min((page + 1) * PAGE)];
                    let part = &call.data[(from - start) as usize..(to - start) as usize];
                    file.resize(file.len().max(to as usize), 0);
                    file[from as usize..to as usize].copy_from_slice(part);
                }
            }
            SetLength if is_synced || survives() => file.resize(call.bytes.start as usize, 0),
            Rename if is_synced || survives() => named = call.file,
            _ => {}
        }
    }
    files.remove(&named).unwrap()
}

fn stop_anywhere(power_cut: bool, mut survives: impl FnMut(usize) -> bool) {
    let (mut files, mut interrupted) = (0, 0);
    for story in Story::IN_STEP {
        for strategy in ["gather", "two_phase"] {
            let (path, spy, ends) = (scratch(), Spy::default(), Mutex::new(Vec::new()));
            story.prepare(&path);
            let (inode, old) = (path.metadata().unwrap().ino(), fs::read(&path).unwrap());
            ranks(3, |world| {
                let options = spy.options(world.rank()).hint("strategy", strategy);
                let note = |step| {
                    ends.lock().unwrap().push((spy.count(), step));
                    Ok(())
                };
                story.tell((world, options, &path), note)
            });
            let (calls, ends) = (spy.take(), ends.into_inner().unwrap());
            assert!(replay((inode, &old), &calls, || true) == fs::read(&path).unwrap());

            for stop in 0..=calls.len() {
                let steps = ends.iter().filter(|(at, _)| *at <= stop).map(|it| it.1).max().unwrap();
                for round in 0..if power_cut { 6 } else { 1 } {
                    fs::write(&path, replay((inode, &old), &calls[..stop], || survives(round)))
                        .unwrap();
                    interrupted += usize::from(Story::is_interrupted(&path));
                    let checked =
                        story.check(&path, Promise { steps, power_cut, is_orderly: false });
                    checked
                        .unwrap_or_else(|it| panic!("{story:?}, {strategy}, {stop} calls: {it}"));
                    files += 1;
                }
            }
        }
    }
    println!("{files} files, {interrupted} of them in the middle of a change in place");
    assert!(interrupted > 50);
}

#[test]
fn the_job_stops_between_any_two_calls() {
    stop_anywhere(false, |_| true);
}

#[test]
fn the_power_goes_between_any_two_calls() {
    let mut rng = Rng::with_seed(1);
    stop_anywhere(true, |round| rng.f32() < [0.0, 0.2, 0.5, 0.5, 0.8, 0.95][round]);
}
