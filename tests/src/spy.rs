//! The real file system, with every call noted and any call made to fail.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use pinc_core::Options;
use pinc_core::internal::{Capabilities, Storage, Striping};

use crate::layer::{Layer, Operation, forward};

/// A call that was made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Call {
    pub rank: usize,
    pub operation: Operation,
    pub bytes: Range<u64>,
    /// The inode, or 0 if there is none yet.
    pub file: u64,
    /// What a write was given.
    pub data: Vec<u8>,
}

/// Gives the most bytes that a call may move, or its error.
type Rule = Box<dyn FnMut(&Call) -> io::Result<usize> + Send>;

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    rule: Option<Rule>,
}

/// Shared by all ranks of a test.
#[derive(Clone, Default)]
pub struct Spy {
    state: Arc<Mutex<State>>,
    rank: usize,
}

impl Spy {
    /// Options through which `rank` is watched.
    pub fn options(&self, rank: usize) -> Options {
        Self { rank, ..self.clone() }.into_options()
    }

    /// The calls since this was last asked.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.lock().unwrap().calls)
    }

    /// How many calls those are.
    pub fn count(&self) -> usize {
        self.state.lock().unwrap().calls.len()
    }

    /// From now on, `rule` gives the most bytes that each call may move, or its error.
    pub fn set_rule(&self, rule: impl FnMut(&Call) -> io::Result<usize> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    fn note(
        &self,
        operation: Operation,
        file: u64,
        bytes: Range<u64>,
        data: &[u8],
    ) -> io::Result<usize> {
        let len = (bytes.end - bytes.start) as usize;
        let call = Call { rank: self.rank, operation, bytes, file, data: data.into() };
        let mut state = self.state.lock().unwrap();
        let allowed = state.rule.as_mut().map_or(Ok(len), |rule| rule(&call));
        state.calls.push(call);
        Ok(allowed?.min(len))
    }
}

fn inode(path: &Path) -> u64 {
    path.metadata().map_or(0, |facts| facts.ino())
}

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Spy({})", self.rank)
    }
}

impl Layer for Spy {
    fn wrap(&self, file: Box<dyn Storage>, path: &Path, _: Striping) -> Box<dyn Storage> {
        Box::new(Watched { spy: self.clone(), file, inode: inode(path) })
    }

    fn before(&self, operation: Operation, path: &Path) -> io::Result<()> {
        self.note(operation, inode(path), 0..0, &[]).map(drop)
    }
}

#[derive(Debug)]
struct Watched {
    spy: Spy,
    file: Box<dyn Storage>,
    inode: u64,
}

impl Watched {
    fn note(&self, operation: Operation, offset: u64, len: usize) -> io::Result<usize> {
        self.spy.note(operation, self.inode, offset..offset + len as u64, &[])
    }
}

impl Storage for Watched {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.note(Operation::Read, offset, bytes.len())?;
        self.file.read_at(&mut bytes[..len], offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let place = offset..offset + bytes.len() as u64;
        let len = self.spy.note(Operation::Write, self.inode, place, bytes)?;
        self.file.write_at(&bytes[..len], offset)
    }

    fn length(&self) -> io::Result<u64> {
        self.note(Operation::Length, 0, 0).and_then(|_| self.file.length())
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.note(Operation::SetLength, len, 0).and_then(|_| self.file.set_length(len))
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.note(Operation::Allocate, offset, len as usize)?;
        self.file.allocate(offset, len)
    }

    /// Tests need to see a sync, but not to wait for it.
    fn sync(&self) -> io::Result<()> {
        self.note(Operation::Sync, 0, 0).map(drop)
    }

    fn flush(&self) -> io::Result<()> {
        self.sync()
    }

    forward!(file: identity, is_at, next_data, invalidate, lock, is_locked);

    fn close(&mut self) -> io::Result<()> {
        self.note(Operation::Close, 0, 0).and_then(|_| self.file.close())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::DISK
    }
}
