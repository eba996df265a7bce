//! A double of a parallel file system such as Lustre, over real files. Each call takes a while,
//! and a write holds the lock of each stripe that it touches. Taking one from another client costs
//! a further call's time.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pinc_core::Options;
use pinc_core::internal::{Medium, Storage, Striping};

use crate::layer::Layer;

/// Shared by the ranks of one process.
#[derive(Clone, Debug)]
pub struct Servers {
    latency: Duration,
    rank: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    striping: Striping,
    locks: HashMap<u64, usize>,
    writes: Vec<Range<u64>>,
    conflicts: usize,
}

impl Servers {
    /// With 4 stripes of 1 MiB, unless a file is created with other wishes.
    pub fn new(latency: Duration) -> Self {
        let striping = Striping { size: 1 << 20, count: 4 };
        let state = State { striping, locks: HashMap::new(), writes: Vec::new(), conflicts: 0 };
        Self { latency, rank: 0, state: Arc::new(Mutex::new(state)) }
    }

    /// Options through which `rank` is a client.
    pub fn options(&self, rank: usize) -> Options {
        Self { rank, ..self.clone() }.into_options()
    }

    /// The writes since this was last asked, and how often a lock changed hands. All are released.
    pub fn take(&self) -> (Vec<Range<u64>>, usize) {
        let mut state = self.state.lock().unwrap();
        state.locks.clear();
        (std::mem::take(&mut state.writes), std::mem::take(&mut state.conflicts))
    }

    fn lock(&self, bytes: Range<u64>) {
        let mut state = self.state.lock().unwrap();
        let stripes = bytes.start / state.striping.size..bytes.end.div_ceil(state.striping.size);
        let mut take =
            |stripe| state.locks.insert(stripe, self.rank).is_some_and(|it| it != self.rank);
        let taken = stripes.filter(|&stripe| take(stripe)).count();
        state.conflicts += taken;
        state.writes.push(bytes);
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
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        std::thread::sleep(self.0.latency);
        self.1.read_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.0.lock(offset..offset + bytes.len() as u64);
        self.1.write_at(bytes, offset)
    }

    fn length(&self) -> io::Result<u64> {
        self.1.length()
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.1.set_length(len)
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.1.allocate(offset, len)
    }

    fn sync(&self) -> io::Result<()> {
        self.1.sync()
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        self.1.is_at(path)
    }

    fn close(&mut self) -> io::Result<()> {
        self.1.close()
    }

    fn medium(&self) -> (Medium, Striping) {
        (Medium::Parallel, self.0.state.lock().unwrap().striping)
    }
}
