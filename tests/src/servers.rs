//! A double of a parallel file system such as Lustre, over real files. Each call takes a while.
//! Stripes lie on the servers in turn, and a server locks all that it has of a file for the host
//! that writes. Taking that lock from another host costs a further call's time.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pinc_core::Options;
use pinc_core::internal::{Capabilities, Identity, Storage, Striping};

use crate::layer::{Layer, forward};

/// Shared by the ranks of one process.
#[derive(Clone, Debug)]
pub struct Servers {
    latency: Duration,
    rank: usize,
    host: u64,
    state: Arc<Mutex<State>>,
}

/// What the servers have seen.
#[derive(Debug, Default)]
pub struct Traffic {
    /// Each write, with its rank.
    pub writes: Vec<(usize, Range<u64>)>,
    /// How often a server has taken its lock from one host for another.
    pub revocations: usize,
}

#[derive(Debug)]
struct State {
    striping: Striping,
    /// The host that has each server's lock.
    locks: HashMap<u64, u64>,
    traffic: Traffic,
}

impl Servers {
    /// With 4 stripes of 1 MiB, unless a file is created with other wishes.
    pub fn new(latency: Duration) -> Self {
        let striping = Striping { size: 1 << 20, count: 4 };
        let state = State { striping, locks: HashMap::new(), traffic: Traffic::default() };
        Self { latency, rank: 0, host: 0, state: Arc::new(Mutex::new(state)) }
    }

    /// Options through which `rank` is a client on `host`.
    pub fn options(&self, rank: usize, host: u64) -> Options {
        Self { rank, host, ..self.clone() }.into_options()
    }

    /// The traffic since this was last asked. All locks are released.
    pub fn take(&self) -> Traffic {
        let mut state = self.state.lock().unwrap();
        state.locks.clear();
        std::mem::take(&mut state.traffic)
    }

    fn lock(&self, bytes: Range<u64>) {
        let mut state = self.state.lock().unwrap();
        let Striping { size, count } = state.striping;
        let mut take =
            |server| state.locks.insert(server, self.host).is_some_and(|it| it != self.host);
        let taken =
            (bytes.start / size..bytes.end.div_ceil(size)).filter(|it| take(it % count)).count();
        state.traffic.revocations += taken;
        state.traffic.writes.push((self.rank, bytes));
        drop(state);
        std::thread::sleep(self.latency * (1 + taken as u32));
    }
}

impl Layer for Servers {
    fn wrap(&self, file: Box<dyn Storage>, _: &Path, wished: Striping) -> Box<dyn Storage> {
        let Striping { size, count } = &mut self.state.lock().unwrap().striping;
        for (own, wish) in [(size, wished.size), (count, wished.count)] {
            *own = if wish > 0 { wish } else { *own };
        }
        Box::new(Striped(self.clone(), file))
    }
}

#[derive(Debug)]
struct Striped(Servers, Box<dyn Storage>);

impl Storage for Striped {
    fn capabilities(&self) -> Capabilities {
        let striping = self.0.state.lock().unwrap().striping;
        Capabilities { shared: true, striping, ..Capabilities::DISK }
    }

    fn identity(&self) -> io::Result<Identity> {
        Ok(Identity { mount: self.0.host, ..self.1.identity()? })
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        std::thread::sleep(self.0.latency);
        self.1.read_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.0.lock(offset..offset + bytes.len() as u64);
        self.1.write_at(bytes, offset)
    }

    /// Tests need not wait for a disk.
    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.1.close()
    }

    forward!(1: is_at, length, set_length, allocate, next_data, flush, invalidate, lock, is_locked);
}
