//! What a file system reports about itself and its files.

/// What a file's file system can do, as one host has mounted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Other hosts may have mounted it too. Each call is then a round trip, so large requests are
    /// better.
    pub shared: bool,
    /// All hosts see a write at once, with no [`flush`](super::Storage::flush) and no
    /// [`invalidate`](super::Storage::invalidate).
    pub coherent: bool,
    /// The size of a page of this host's cache.
    pub page: u64,
    /// Only the bytes that were written reach the server, and not their whole pages.
    pub exact_writes: bool,
    /// Its locks hold against all hosts.
    pub locks: bool,
    /// Writers run side by side once their blocks are allocated.
    pub preallocate: bool,
    /// How the file is spread over servers.
    pub striping: Striping,
}

impl Capabilities {
    /// A plain disk of this host.
    pub const DISK: Self = Self {
        shared: false,
        coherent: true,
        page: 4096,
        exact_writes: true,
        locks: true,
        preallocate: false,
        striping: Striping { size: 0, count: 0 },
    };
}

/// How a file is spread over servers. A 0 is unknown, or is left to the file system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Striping {
    /// The bytes that one server has in a row, and locks as one.
    pub size: u64,
    /// The servers that take turns.
    pub count: u64,
}

/// What tells one file from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Identifies the kernel and the device. Files with the same value share one cache.
    pub mount: u64,
    /// Its number in its file system.
    pub inode: u64,
    /// Its time of creation, in nanoseconds, or 0 if that is not kept. Inode numbers are reused.
    pub birth: u64,
    /// Its length, and when it was last written, in nanoseconds.
    pub version: [u64; 2],
    /// Whether it has a name still.
    pub is_linked: bool,
}
