//! From a file that all ranks have to a container, and a reader's way to a newer state of it.

use std::io;
use std::sync::Mutex;

use pinc_comm::internal::{Reader, Session, Writer as Out};
use pinc_hdf5::{Layout, Pages, Source, Superblock, Writer};

use super::chunks::{Store, examine_chunks};
use super::place::Place;
use super::view::{Found, View, read_settled};
use super::{Commits, Netcdf4, catalog};
use crate::classic::busy;
use crate::dataset::identity::check_in_place;
use crate::dataset::{Model, Opened};
use crate::error::{Result, ensure};
use crate::format::{Examination, Finding, Header};
use crate::hints::Hints;
use crate::plan::{Site, Tuning};
use crate::storage::{Access, Storage};
use crate::transfer::{Io, WriterLock, announce, announce_status, garbled};
use crate::{ErrorKind, Format};

/// A variable that has no values yet gets chunks if it is larger. Else it is written as a whole.
const LARGEST_WHOLE: u64 = 4 << 20;
struct StorageSource<'a>(&'a dyn Storage);

impl Source for StorageSource<'_> {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut done = 0;
        while done < buffer.len() {
            match self.0.read_at(&mut buffer[done..], offset + done as u64) {
                Ok(0) => break,
                Ok(len) => done += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }
}

pub(crate) fn is_hdf5(storage: &dyn Storage) -> io::Result<bool> {
    Ok(Superblock::locate(&StorageSource(storage))?.is_some())
}

/// Reads all metadata and all chunks of a file. Local.
pub(crate) fn examine(storage: Box<dyn Storage>) -> Result<Examination> {
    let site = Site { storage: storage.capabilities(), one_mount: true };
    let io = Io::new(
        storage,
        Tuning::new(site, &Hints::default(), &[vec![0]]),
        1,
        WriterLock::default(),
    );
    let finding = |message: String| Finding { offset: None, message };
    let (view, header, catalog) = match read_settled(&io) {
        Ok((found, _)) => found,
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Truncated) => {
            return Ok(Examination {
                damage: vec![finding(error.to_string())],
                ..Default::default()
            });
        }
        Err(error) => return Err(error),
    };
    let (damage, notes) = examine_chunks(&io, &view, &header);
    let unchanged = view.superblock.is_current(&io)?;
    ensure!(
        unchanged || damage.is_empty(),
        Stale,
        "it is being written, and has changed meanwhile"
    );
    let fixed =
        catalog.obstacle.map(|it| format!("pinc can read it but not change it: it has {it}"));
    Ok(Examination {
        format: Some(header.format),
        damage: damage.iter().map(|error| finding(error.to_string())).collect(),
        notes: fixed.into_iter().chain(notes).map(finding).collect(),
        ..Examination::default()
    })
}

/// What a file starts out as.
pub(crate) fn empty_file(format: Format) -> Result<Vec<u8>> {
    let provenance = format!("version=2,pinc={}", env!("CARGO_PKG_VERSION")).into_bytes();
    let header = Header { format, ..Header::default() };
    let mut catalog = catalog::from_header(&header, &[], |_| 0, Some(provenance));
    let commit = Writer::create().prepare(&mut catalog, &[])?;
    let mut bytes = commit.superblock.image().to_vec();
    bytes.extend(commit.blocks.into_iter().flat_map(|(_, block)| block));
    Ok(bytes)
}

/// Rank 0 reads, after its own `check`. The others decode its pages.
fn read_together(
    session: &Session<'_>,
    io: &Io,
    check: impl FnOnce() -> Result<()>,
) -> Result<Found> {
    let mut own = None;
    let message = announce(session, || {
        let ((found, pages), mut out) = (check().and_then(|()| read_settled(io))?, Out::default());
        own = Some(found);
        if session.world().size() > 1 {
            out.index(pages.len());
            pages.iter().for_each(|(&number, page)| _ = out.number(number).bytes(page));
        }
        Ok(out.0)
    })?;
    own.map(Ok).unwrap_or_else(|| {
        let pages = Reader(&message).list(|input| Some((input.number()?, input.bytes()?.to_vec())));
        View::read(&Pages::new(io, pages.ok_or_else(|| garbled(session, 0))?.into_iter().collect()))
    })
}

/// Readies another writer's variables to be written.
fn take_over(view: &mut View, header: &mut Header) -> Result<()> {
    for (id, place) in view.places.iter_mut().enumerate() {
        let (var, dataset) = (&header.vars[id], &mut place.dataset);
        // What lies past its end has read as the fill value, and must go on doing so.
        if var.dims.iter().zip(&dataset.extent).any(|(&dim, &len)| len < header.dim_len(dim)) {
            dataset.fill = dataset.fill.take().or(catalog::stored_fill(var, dataset.is_big_endian));
        }
        let is_large = dataset.bytes_of(&dataset.extent) > LARGEST_WHOLE;
        if is_large && matches!(dataset.layout, Layout::Contiguous(None)) {
            let encoding = header.encoding(id).chunks(&header.default_chunks(var));
            dataset.layout = catalog::new_dataset(header, var, &encoding).layout;
            *place = Place::new(header, id, dataset.clone())?;
            header.enhanced.encodings.insert(id, encoding);
        }
    }
    Ok(())
}

impl Netcdf4 {
    /// Collective.
    pub(crate) fn open(session: &Session<'_>, opened: Opened) -> Result<Self> {
        let Opened { path, access, file_system, io, draft, hints, format, fill } = opened;
        let creates = matches!(access, Access::Create | Access::CreateNew);
        let empty = creates.then(|| empty_file(format)).transpose()?;
        let (mut view, mut header, catalog) = match &empty {
            Some(bytes) => View::read(&&bytes[..])?,
            None => read_together(session, &io, || {
                match access == Access::Write && io.has_other_writers() {
                    true => Err(busy("a netCDF-4 file has one writing job at a time")),
                    false => Ok(()),
                }
            })?,
        };
        let mut writer = None;
        if access != Access::Read {
            take_over(&mut view, &mut header)?;
            announce_status(session, || {
                let grids = Vec::from_iter(view.places.iter().map(|place| &place.grid));
                let empty = empty.as_deref();
                let file = empty.as_ref().map_or(&io as &dyn Source, |bytes| bytes);
                writer = Some(Writer::resume((file, &view.superblock), &catalog, &grids)?);
                Ok(())
            })?;
        }
        header.enhanced.compression = hints.compression;
        Ok(Self {
            absolute_path: std::path::absolute(&path).unwrap_or_else(|_| path.clone()),
            commits: Commits::new(&header, catalog.provenance, creates),
            store: Store::new(view, writer, &hints).into(),
            draft,
            file_system,
            io,
            poisoned: Default::default(),
            expects_independent: hints.defers_flush != Some(true),
            wrote_alone: false.into(),
            grew_alone: false,
            reading: Mutex::new(()),
            process: std::process::id(),
            closed: false,
            model: Model::new(session, path, (access, fill), hints, header),
        })
    }

    /// A reader's `sync`: with the other ranks, or alone.
    pub(super) fn refresh(&mut self, session: Option<&Session<'_>>) -> Result<()> {
        self.io.invalidate();
        let check = || check_in_place(&self.io, &self.absolute_path);
        let (view, mut now, _) = match session {
            Some(session) => read_together(session, &self.io, check)?,
            None => check().and_then(|()| read_settled(&self.io))?.0,
        };
        let old = &self.header;
        let has_dims = old.dims.len() <= now.dims.len()
            && (0..old.dims.len()).all(|id| {
                old.dims[id].len == now.dims[id].len && old.dim_len(id) <= now.dim_len(id)
            });
        let has_vars = old.vars.len() <= now.vars.len()
            && old.vars.iter().zip(now.vars.iter()).all(|(old, now)| {
                (&old.name, old.data_type, &old.dims) == (&now.name, now.data_type, &now.dims)
            });
        ensure!(
            has_dims && has_vars,
            Stale,
            "the file has been redefined or replaced; open it again"
        );
        now.owner = old.owner;
        self.header = now;
        *self.store_mut() = Store::new(view, None, &self.hints);
        Ok(())
    }
}
