//! Whether storage can do what it says.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::Trial;
use crate::Reduce;
use crate::error::{Result, ensure};
use crate::storage::{Access, Lock, Storage, Striping, WRITERS};

/// `F_SETSIG`, which the crate `libc` lacks.
const SET_SIGNAL: i32 = 10;

impl Trial<'_> {
    /// A file that all ranks are known to share, as each opens it by itself.
    fn storage(&self, access: Access) -> Result<Box<dyn Storage>> {
        let opened = self.options.0.file_system.open(self.path, access, Striping::default());
        self.together(opened.map_err(Into::into))
    }

    fn new_storage(&self) -> Result<Box<dyn Storage>> {
        self.options.create(self.world, self.path)?.finish()?.close()?;
        self.storage(Access::Write)
    }

    /// Whether any rank says so.
    fn any(&self, own: bool) -> Result<bool> {
        let mut all = [u8::from(own)];
        self.world.allreduce(&mut all, Reduce::Max)?;
        Ok(all != [0])
    }
}

fn write(file: &dyn Storage, mut bytes: &[u8], mut offset: u64) -> Result<()> {
    while !bytes.is_empty() {
        let len = file.write_at(bytes, offset)?;
        ensure!(len > 0, Io, "nothing is written");
        (bytes, offset) = (&bytes[len..], offset + len as u64);
    }
    Ok(())
}

fn flush(file: &dyn Storage) -> Result<()> {
    Ok(if file.capabilities().coherent { Ok(()) } else { file.flush() }?)
}

/// All of the file, as a rank sees it that has invalidated if it must.
fn contents(file: &dyn Storage) -> Result<Vec<u8>> {
    if !file.capabilities().coherent {
        file.invalidate()?;
    }
    let (mut bytes, mut done) = (vec![0; file.length()? as usize], 0);
    while let len @ 1.. = file.read_at(&mut bytes[done..], done as u64)? {
        done += len;
    }
    bytes.truncate(done);
    Ok(bytes)
}

/// The first and the last rank in turn rewrite and extend a file that all have read.
pub(super) fn caches(trial: &Trial<'_>) -> Result<&'static str> {
    let (writer, reader) = (trial.new_storage()?, trial.storage(Access::Read)?);
    for (turn, len) in [100, 200, 300, 200_000, 200_100, 200_200].into_iter().enumerate() {
        let (bytes, rank) = (vec![turn as u8; len], turn % 2 * (trial.world.size() - 1));
        trial.on(rank, || write(&*writer, &bytes, 0).and_then(|()| flush(&*writer)))?;
        // The two share a cache, so each goes first at times.
        let seen = contents(&**if turn % 3 == 0 { &writer } else { &reader });
        trial.together(seen.and_then(|seen| {
            let found = seen.len();
            ensure!(found == len, Io, "this host sees {found} of the {len} bytes of rank {rank}");
            ensure!(seen == bytes, Io, "this host sees old bytes for those of rank {rank}");
            Ok(())
        }))?;
    }
    Ok(match trial.any(!writer.capabilities().coherent)? {
        true => "each host has its own; a write is seen once it is flushed",
        false => "every rank sees a write at once",
    })
}

/// All ranks write a byte of their own into pages that they have read.
pub(super) fn pages(trial: &Trial<'_>) -> Result<&'static str> {
    let (file, rank, size) = (trial.new_storage()?, trial.world.rank(), trial.world.size());
    trial.on(0, || write(&*file, &vec![0; 100_000 + size], 0).and_then(|()| flush(&*file)))?;
    trial.together(contents(&*file))?;
    trial.together(write(&*file, &[1], 100 + rank as u64))?;
    trial.together(flush(&*file))?;
    trial.together(contents(&*file).and_then(|seen| {
        let lost = (100..100 + size).filter(|&at| seen.get(at) != Some(&1)).count();
        ensure!(
            lost == 0,
            Io,
            "{lost} of {size} writes to one page were undone by another host; independent writes \
             are not safe here"
        );
        Ok("writes of different ranks to one page all stay")
    }))
}

pub(super) fn locks(trial: &Trial<'_>) -> Result<&'static str> {
    let (file, other) = (trial.new_storage()?, trial.storage(Access::Write)?);
    if trial.any(!file.capabilities().locks)? {
        return Ok(
            "not known to hold between hosts, so other jobs that write a file may go unseen",
        );
    }
    let byte = || WRITERS.start..WRITERS.start + 1;
    for (lock, is_held) in [(Lock::Exclusive, true), (Lock::Release, false)] {
        trial.on(0, || Ok(file.lock(byte(), lock).map(drop)?))?;
        trial.together(other.is_locked(byte()).map_err(Into::into).and_then(|is_seen| {
            ensure!(is_seen == is_held, Io, "a lock of rank 0 does not hold on this host");
            Ok(())
        }))?;
    }
    Ok("they hold against all ranks")
}

pub(super) fn holes(trial: &Trial<'_>) -> Result<&'static str> {
    const FAR: u64 = 4 << 20;
    let (file, last) = (trial.new_storage()?, trial.world.size() - 1);
    trial.on(last, || write(&*file, &[1], FAR).and_then(|()| flush(&*file)))?;
    let found = file.invalidate().and_then(|()| file.next_data(FAR / 2));
    trial.together(found.map_err(Into::into).and_then(|found| {
        let data = found.unwrap_or_default();
        ensure!(data.start <= FAR, Io, "data is taken for a hole");
        ensure!(!data.is_empty(), Io, "data is taken for the file's end");
        Ok(if data.start > FAR / 2 { "found, and not copied" } else { "read as zeros" })
    }))
}

/// A server that exports the folder takes leases, and gives one up when the file is opened.
pub(super) fn leases(trial: &Trial<'_>) -> Result<&'static str> {
    drop(trial.new_storage()?);
    trial.world.barrier()?;
    // SAFETY: these commands take and give numbers, and the file is open.
    let call = |file: &fs::File, command, value: i32| unsafe {
        libc::fcntl(file.as_raw_fd(), command, value)
    };
    // The holder is told by a signal, and this one is ignored.
    let take = |file: &fs::File| {
        call(file, SET_SIGNAL, libc::SIGURG) == 0
            && call(file, libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    let leased =
        (trial.world.rank() == 0).then(|| fs::File::open(trial.path).ok()).flatten().filter(take);
    if !trial.any(leased.is_some())? {
        return Ok("none can be had here");
    }
    thread::scope(|scope| {
        let give_up = || {
            let (file, started) = (leased?, Instant::now());
            while call(&file, libc::F_GETLEASE, 0) == libc::F_RDLCK
                && started.elapsed().as_secs() < 10
            {
                thread::sleep(Duration::from_millis(1));
            }
            Some(call(&file, libc::F_SETLEASE, libc::F_UNLCK))
        };
        let _without_it_the_kernel_ends_the_lease =
            thread::Builder::new().spawn_scoped(scope, give_up);
        trial.options.append(trial.world, trial.path)?.close()
    })?;
    Ok("a file that has one opens")
}
