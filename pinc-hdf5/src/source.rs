//! Where a file's bytes come from.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

/// A file.
pub trait Source {
    /// Fills `buffer` as far as the file goes, and gives that length.
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

impl Source for &[u8] {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(&mut self.get(offset as usize..).unwrap_or_default(), buffer)
    }
}

/// Reads a file in pages and keeps them. Metadata is many small structures that lie close together.
/// Whoever is given the pages can read the same metadata without the file.
pub struct Pages<'a> {
    file: &'a dyn Source,
    kept: RefCell<BTreeMap<u64, Vec<u8>>>,
}

const PAGE: u64 = 8 << 10;

impl<'a> Pages<'a> {
    /// Starts with the pages that another has [`kept`](Self::kept).
    pub fn new(file: &'a dyn Source, kept: BTreeMap<u64, Vec<u8>>) -> Self {
        Self { file, kept: kept.into() }
    }

    /// The pages by their numbers.
    pub fn kept(self) -> BTreeMap<u64, Vec<u8>> {
        self.kept.into_inner()
    }
}

impl std::fmt::Debug for Pages<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} pages", self.kept.borrow().len())
    }
}

impl Source for Pages<'_> {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (mut kept, mut done) = (self.kept.borrow_mut(), 0);
        while done < buffer.len() {
            let at = offset + done as u64;
            let page = match kept.entry(at / PAGE) {
                Entry::Occupied(page) => page.into_mut(),
                Entry::Vacant(place) => {
                    let mut page = vec![0; PAGE as usize];
                    let len = self.file.read(&mut page, at - at % PAGE)?;
                    page.truncate(len);
                    place.insert(page)
                }
            };
            match (&page[..]).read(&mut buffer[done..], at % PAGE)? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }
}
