//! The file systems that pinc knows by name. Any other is taken for a shared one whose hosts cache
//! whole pages, which is safe for all.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use foldhash::quality::FixedState;
use rustix::fs::{fstatfs, major, minor};

use super::{Capabilities, Striping, lustre};

/// The file systems that need special handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Nfs,
    Gluster,
    Lustre,
    Other,
}

// The values of `f_type`.
/// ext4 and XFS.
const EXTENTS: [u32; 2] = [0xef53, 0x5846_5342];
/// Btrfs, ZFS, F2FS, bcachefs, tmpfs, ramfs, overlayfs, SquashFS, EROFS, FAT and exFAT.
const DISKS: [u32; 11] = [
    0x9123_683e,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0xca45_1a4e,
    0x0102_1994,
    0x8584_58f6,
    0x794c_7630,
    0x7371_7368,
    0xe0f5_e1e2,
    0x4d44,
    0x2011_bab0,
];
/// GPFS and CephFS.
const PARALLEL: [u32; 2] = [0x4750_4653, 0x00c3_6400];
const NFS: u32 = 0x6969;

/// With these options, locks are refused or hold only within the host.
const LOCAL_LOCKS: [&str; 5] =
    ["nolock", "local_lock=all", "local_lock=posix", "localflock", "noflock"];

pub(super) fn describe(file: &File) -> io::Result<(Kind, Capabilities)> {
    // SAFETY: `sysconf` takes no pointers and has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let disk = Capabilities { page, ..Capabilities::DISK };
    let magic = fstatfs(file).map_or(0, |system| system.f_type as u32);
    if EXTENTS.contains(&magic) || DISKS.contains(&magic) {
        return Ok((Kind::Other, Capabilities { preallocate: EXTENTS.contains(&magic), ..disk }));
    }

    let found = file.metadata()?;
    let words = type_and_options(found.dev());
    let says = |word: &str| words.iter().any(|it| it == word);
    let shared = Capabilities { shared: true, locks: !LOCAL_LOCKS.into_iter().any(says), ..disk };
    let cached = Capabilities { coherent: false, ..shared };
    let blocks = Striping { size: found.blksize().clamp(1 << 20, 64 << 20), count: 0 };
    Ok(match magic {
        lustre::MAGIC => {
            let striping = lustre::striping(file).unwrap_or(blocks);
            (Kind::Lustre, Capabilities { striping, ..shared })
        }
        _ if PARALLEL.contains(&magic) => {
            (Kind::Other, Capabilities { striping: blocks, ..shared })
        }
        NFS => (Kind::Nfs, cached),
        // Its `fstatfs` fails for a file that the server has just lost.
        _ if says("fuse.glusterfs") => (Kind::Gluster, cached),
        _ => (Kind::Other, Capabilities { exact_writes: false, locks: false, ..cached }),
    })
}

/// `id parent major:minor root folder options... - type source options`
fn type_and_options(device: u64) -> Vec<String> {
    let device = format!("{}:{}", major(device), minor(device));
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let line = table.lines().find(|line| line.split(' ').nth(2) == Some(&device));
    let words = line.and_then(|line| line.split_once(" - ")).unwrap_or_default().1;
    words.split([' ', ',']).map(String::from).collect()
}

/// A number that stands for this device of this running kernel.
pub(super) fn fingerprint(device: u64) -> u64 {
    static KERNEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let name = |_| rustix::system::uname().nodename().to_bytes().into();
        fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(name)
    });
    FixedState::default().hash_one((&*KERNEL, device))
}
