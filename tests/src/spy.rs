//! The real file system, with every call noted and any call made to fail.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use pinc_core::Options;
use pinc_core::internal::{Access, FileSystem, Medium, Posix, Replacement, Storage, Striping};

/// A kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Operation {
    Read,
    Write,
    SetLength,
    Sync,
    Close,
    Rename,
}

/// A call that was made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Call {
    pub rank: usize,
    pub operation: Operation,
    pub bytes: Range<u64>,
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
        Options::new().file_system(Arc::new(Self { rank, ..self.clone() }))
    }

    /// The calls since this was last asked.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.lock().unwrap().calls)
    }

    /// From now on, `rule` gives the most bytes that each call may move, or its error.
    pub fn set_rule(&self, rule: impl FnMut(&Call) -> io::Result<usize> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    fn note(&self, operation: Operation, offset: u64, len: usize) -> io::Result<usize> {
        let call = Call { rank: self.rank, operation, bytes: offset..offset + len as u64 };
        let mut state = self.state.lock().unwrap();
        let allowed = state.rule.as_mut().map_or(Ok(len), |rule| rule(&call));
        state.calls.push(call);
        Ok(allowed?.min(len))
    }

    fn watch(&self, file: Box<dyn Storage>) -> Box<dyn Storage> {
        Box::new(Watched { spy: self.clone(), file })
    }
}

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Spy({})", self.rank)
    }
}

impl FileSystem for Spy {
    fn open(&self, path: &Path, access: Access, wished: Striping) -> io::Result<Box<dyn Storage>> {
        Ok(self.watch(Posix.open(path, access, wished)?))
    }

    fn prepare_replacement(&self, path: &Path, more: u64) -> io::Result<Replacement> {
        let replacement = Posix.prepare_replacement(path, more)?;
        Ok(Replacement { storage: self.watch(replacement.storage), ..replacement })
    }

    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wished: Striping,
    ) -> io::Result<Replacement> {
        let new = Posix.prepare_draft(path, access, wished)?;
        Ok(Replacement { storage: self.watch(new.storage), ..new })
    }

    fn sync_name(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()> {
        self.note(Operation::Rename, 0, 0).and_then(|_| Posix.rename(from, to, access))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Posix.remove(path)
    }
}

#[derive(Debug)]
struct Watched {
    spy: Spy,
    file: Box<dyn Storage>,
}

impl Storage for Watched {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.spy.note(Operation::Read, offset, bytes.len())?;
        self.file.read_at(&mut bytes[..len], offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.file.write_at(&bytes[..self.spy.note(Operation::Write, offset, bytes.len())?], offset)
    }

    fn length(&self) -> io::Result<u64> {
        self.file.length()
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.spy.note(Operation::SetLength, len, 0).and_then(|_| self.file.set_length(len))
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.file.allocate(offset, len)
    }

    /// Tests need to see a sync, but not to wait for it.
    fn sync(&self) -> io::Result<()> {
        self.spy.note(Operation::Sync, 0, 0).map(drop)
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        self.file.is_at(path)
    }

    fn close(&mut self) -> io::Result<()> {
        self.spy.note(Operation::Close, 0, 0).and_then(|_| self.file.close())
    }

    fn medium(&self) -> (Medium, Striping) {
        (Medium::Local, Striping::default())
    }
}
