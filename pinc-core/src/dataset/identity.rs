//! A path names a file only on one host, and only for now. So each rank proves that it has
//! rank 0's file before it moves a byte.

use std::io::ErrorKind::{NotFound, StaleNetworkFileHandle};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use pinc_comm::internal::{Reader, Session, Writer};

use crate::error::{Result, ensure, error};
use crate::plan::Site;
use crate::storage::{Access, Capabilities, FileSystem, Identity, Storage, Striping};
use crate::transfer::{Io, WriterLock, agree, announce};

/// How long the ranks retry while a cache has a stale name, or the file keeps being replaced.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

/// What rank 0 says of its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    identity: Identity,
    shared: bool,
    preallocate: bool,
    striping: Striping,
    /// The byte that it has locked, if it writes.
    pub(crate) writer_lock: u64,
}

impl Claim {
    pub(crate) fn new(storage: &dyn Storage, writer_lock: &WriterLock) -> Result<Self> {
        let Capabilities { shared, preallocate, striping, .. } = storage.capabilities();
        Ok(Self {
            identity: storage.identity()?,
            shared,
            preallocate,
            striping,
            writer_lock: writer_lock.byte,
        })
    }

    pub(crate) fn encode(&self, out: &mut Writer) {
        let Self { identity: Identity { mount, inode, version, .. }, striping, .. } = *self;
        out.number(mount).number(inode).number(version[0]).number(version[1]);
        out.number(self.shared.into()).number(self.preallocate.into());
        out.number(striping.size).number(striping.count).number(self.writer_lock);
    }

    pub(crate) fn decode(input: &mut Reader<'_>) -> Option<Self> {
        let (mount, inode) = (input.number()?, input.number()?);
        let version = [input.number()?, input.number()?];
        Some(Self {
            identity: Identity { mount, inode, version, birth: 0, is_linked: true },
            shared: input.number()? != 0,
            preallocate: input.number()? != 0,
            striping: Striping { size: input.number()?, count: input.number()? },
            writer_lock: input.number()?,
        })
    }

    /// Whether `storage` is this file.
    fn judge(&self, storage: &dyn Storage, own: &Identity, access: Access) -> Verdict {
        let (root, shared) = (&self.identity, storage.capabilities().shared);
        let (same_inode, same_version) = (own.inode == root.inode, own.version == root.version);
        let is_same = match (self.shared, shared) {
            _ if own.mount == root.mount => same_inode,
            // Disks that were made from one image have the same files, and may be read.
            (false, false) => same_inode && same_version && access == Access::Read,
            // Small inode numbers recur in other file systems, and some number files by host.
            (true, true) => same_version || (same_inode && own.inode >> 32 != 0),
            // One host serves its disk to the other.
            _ => same_inode && same_version,
        };
        let sees_lock =
            || storage.is_locked(self.writer_lock..self.writer_lock + 1).unwrap_or(false);
        let is_served = same_inode && (self.shared || shared);
        if is_same || (same_inode && access != Access::Read && sees_lock()) {
            Verdict::Same
        } else if is_served {
            Verdict::SameIfWritten
        } else {
            Verdict::Other
        }
    }
}

/// Whether a rank has rank 0's file. The worst verdict of all ranks applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Same,
    /// Only its version differs, as it would if another job is writing it.
    SameIfWritten,
    Other,
    Failed,
}

/// What a rank has found. The allreduce takes the maximum of each field.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Report {
    page_bits: u8,
    shared: u8,
    caches: u8,
    widens_writes: u8,
    lacks_locks: u8,
    other_mount: u8,
    verdict: u8,
    /// A rank that has another file may have got it from a cache.
    may_be_stale: u8,
}

impl Report {
    fn of(can: Capabilities) -> Self {
        Self {
            page_bits: can.page.ilog2() as u8,
            shared: can.shared.into(),
            caches: (!can.coherent).into(),
            widens_writes: (!can.exact_writes).into(),
            lacks_locks: (!can.locks).into(),
            ..Self::default()
        }
    }

    fn merge(self, other: Self) -> Self {
        let [own, other]: [[u8; 8]; 2] = bytemuck::cast([self, other]);
        bytemuck::cast(std::array::from_fn::<u8, 8, _>(|at| own[at].max(other[at])))
    }

    fn site(self, claim: &Claim) -> Site {
        let storage = Capabilities {
            shared: self.shared != 0,
            coherent: self.caches == 0,
            page: 1 << self.page_bits,
            exact_writes: self.widens_writes == 0,
            locks: self.lacks_locks == 0,
            preallocate: claim.preallocate,
            striping: claim.striping,
        };
        Site { storage, one_mount: self.other_mount == 0 }
    }
}

/// One attempt of all ranks to have the file that rank 0 has opened.
pub(crate) struct Proof<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) file_system: &'a dyn FileSystem,
    pub(crate) path: &'a Path,
    pub(crate) access: Access,
    pub(crate) claim: Claim,
    /// The hint `replicas`.
    pub(crate) takes_replicas: bool,
}

impl Proof<'_> {
    /// Gives each rank the file; rank 0 brings it as `root`. `None` if it has been replaced
    /// meanwhile. Collective.
    pub(crate) fn run(
        &self,
        mut root: Option<Box<dyn Storage>>,
    ) -> Result<Option<(Box<dyn Storage>, Site)>> {
        let (started, is_root) = (Instant::now(), root.is_some());
        let mut own = match root.take() {
            Some(storage) => Ok((Report::of(storage.capabilities()), storage)),
            None => self.open(),
        };
        loop {
            let mut report = own.as_ref().map_or_else(|(report, _)| *report, |(report, _)| *report);
            let is_doubted = report.verdict != Verdict::Same as u8;
            report.may_be_stale = (is_doubted && self.file_system.forget(self.path, false)).into();
            let all = self.session.allreduce(report, Report::merge)?;
            let next = match all.verdict {
                0 => vec![Next::Accept as u8],
                _ => announce(self.session, || Ok(vec![self.decide(&own, all, started) as u8]))?,
            };
            match (next.first().copied(), own) {
                (Some(next), Ok((_, storage))) if next == Next::Accept as u8 => {
                    return Ok(Some((storage, all.site(&self.claim))));
                }
                (Some(next), _) if next == Next::StartOver as u8 => return Ok(None),
                (Some(next), kept) if next == Next::Retry as u8 => {
                    thread::sleep(started.elapsed().min(Duration::from_secs(1)) / 2);
                    own = if is_doubted && !is_root { self.open() } else { kept };
                }
                (_, kept) => {
                    let status =
                        kept.map_err(|(_, error)| error).and_then(|_| self.refuse(is_doubted));
                    return agree(self.session, status).map(|()| None);
                }
            }
        }
    }

    fn open(&self) -> Attempt {
        let access = if self.access == Access::Read { Access::Read } else { Access::Write };
        let opened = self.file_system.open(self.path, access, Striping::default());
        let (identity, storage) =
            opened.and_then(|it| Ok((it.identity()?, it))).map_err(|error| {
                let is_absent = matches!(error.kind(), NotFound | StaleNetworkFileHandle);
                let (verdict, why) = match is_absent {
                    true => (
                        Verdict::Other,
                        "; is its folder shared, or do the hosts have disks of their own?",
                    ),
                    false => (Verdict::Failed, ""),
                };
                let doing = format_args!("cannot open the file that rank 0 has{why}");
                let error = crate::Error::from(error).during(doing);
                (Report { verdict: verdict as u8, ..Report::default() }, error)
            })?;
        let is_replica = self.takes_replicas
            && access == Access::Read
            && identity.version[0] == self.claim.identity.version[0];
        let verdict =
            if is_replica { Verdict::Same } else { self.claim.judge(&*storage, &identity, access) };
        let other_mount = (identity.mount != self.claim.identity.mount).into();
        let report = Report::of(storage.capabilities());
        Ok((Report { other_mount, verdict: verdict as u8, ..report }, storage))
    }

    /// Rank 0's part, when some rank has not found its file.
    fn decide(&self, own: &Attempt, all: Report, started: Instant) -> Next {
        let Ok((_, storage)) = own else { return Next::Refuse };
        let may_be_stale = self.file_system.forget(self.path, self.access != Access::Read);
        let is_written = || storage.identity().is_ok_and(|now| now != self.claim.identity);
        if all.verdict == Verdict::Failed as u8 {
            Next::Refuse
        } else if !storage.is_at(self.path).unwrap_or(false) {
            Next::StartOver
        } else if all.verdict == Verdict::SameIfWritten as u8 && is_written() {
            Next::Accept
        } else if (may_be_stale || all.may_be_stale != 0) && started.elapsed() < PATIENCE {
            Next::Retry
        } else {
            Next::Refuse
        }
    }

    fn refuse(&self, is_doubted: bool) -> Result<()> {
        let cure = match self.access {
            Access::Read => ", unless the hint replicas=true says that these are copies",
            _ => "",
        };
        ensure!(
            !is_doubted,
            Mismatch,
            "this is another file than rank 0 has. Do the hosts have disks of their own at this \
             path? All ranks need one shared file system{cure}"
        );
        Ok(())
    }
}

type Attempt = Result<(Report, Box<dyn Storage>), (Report, crate::Error)>;

#[derive(Clone, Copy, Debug)]
enum Next {
    Accept,
    Retry,
    StartOver,
    Refuse,
}

/// Fails if what this writer does can no longer reach anyone. A file may be renamed while it is
/// written, or deleted on purpose.
pub(crate) fn check_not_replaced(io: &Io, path: &Path) -> Result<()> {
    let is_replaced = !io.storage.identity()?.is_linked
        && path.exists()
        && !io.storage.is_at(path).unwrap_or(false);
    let replaced =
        || error!(Stale, "another file has replaced it, so what was written here is lost");
    if is_replaced { Err(replaced()) } else { Ok(()) }
}

/// For a reader. A file that has only lost its name may still be written.
pub(crate) fn check_in_place(io: &Io, path: &Path) -> Result<()> {
    let is_replaced = match io.storage.is_at(path) {
        Ok(is_there) => !is_there,
        Err(error) => error.kind() == std::io::ErrorKind::StaleNetworkFileHandle,
    };
    let replaced = || error!(Stale, "the file has been redefined or replaced; open it again");
    if is_replaced { Err(replaced()) } else { Ok(()) }
}

/// Deletes the open file, unless someone has moved or deleted it: whatever has its name then is not
/// ours.
pub(crate) fn remove_own(file_system: &dyn FileSystem, io: &Io, path: &Path) -> Result<()> {
    match io.storage.is_at(path) {
        Ok(true) => Ok(file_system.remove(path)?),
        _ => Ok(()),
    }
}
