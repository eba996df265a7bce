//! Creating and opening. Rank 0 goes first, and the others prove that they have its file.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use pinc_comm::World;
use pinc_comm::internal::{Clock, Level, Reader, Session, Writer, log, log_enabled};

use crate::classic::{self, Classic};
use crate::dataset::identity::{Claim, PATIENCE, Proof};
use crate::dataset::{Dataset, Draft, Opened, Opener};
use crate::error::{Result, ensure, error};
use crate::format::Format;
use crate::hints::{self, Hints};
#[cfg(feature = "netcdf4")]
use crate::netcdf4::{self, Netcdf4};
use crate::plan::Tuning;
use crate::storage::{Access, FileSystem, Posix, Replacement, Storage, Striping};
use crate::transfer::{Envelope, Exclusivity, HeldMutex, Io, WriterLock};
use crate::transfer::{agree, agree_on_first, announce, announce_status, garbled};

/// How a file is to be opened. Rank 0's settings apply to all ranks.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) format: Format,
    /// `None` fills the variables that a file already has with a `_FillValue`.
    pub(crate) fill: Option<bool>,
    pub(crate) hints: Vec<(String, String)>,
    pub(crate) file_system: Arc<dyn FileSystem>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: Format::default(),
            fill: None,
            hints: Vec::new(),
            file_system: Arc::new(Posix),
        }
    }
}

/// What rank 0 tells the others once it has opened the file.
#[derive(Debug)]
struct Announcement {
    hints: Vec<(String, String)>,
    format: Format,
    fill: Option<bool>,
    claim: Claim,
    /// Where the file is for now; empty if it is under its own name.
    draft: PathBuf,
}

impl Announcement {
    fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.index(self.hints.len());
        self.hints.iter().for_each(|(key, value)| _ = out.text(key).text(value));
        out.number(self.format as u64).number(self.fill.map_or(2, u64::from));
        self.claim.encode(out.bytes(self.draft.as_os_str().as_bytes()));
        out.0
    }

    fn decode(input: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            hints: input.list(|input| Some((input.text()?.into(), input.text()?.into())))?,
            format: Format::from_code(input.number()?)?,
            fill: Some(input.number()?).filter(|&fill| fill < 2).map(|fill| fill == 1),
            draft: OsStr::from_bytes(input.bytes()?).into(),
            claim: Claim::decode(input)?,
        })
    }
}

/// What rank 0 holds beside the file.
#[derive(Debug, Default)]
struct Origin {
    writer_lock: WriterLock,
    draft: Option<Draft>,
    /// The file that a create is about to replace.
    old: Option<Box<dyn Storage>>,
    /// Whether there was no file of this name.
    is_made: bool,
}

/// One rank's state while it opens a file.
struct Opening<'a> {
    session: &'a Session<'a>,
    path: &'a Path,
    access: Access,
    settings: &'a Settings,
}

impl Dataset {
    /// A file that is created starts in define mode. Collective.
    pub(crate) fn open(
        world: &World,
        path: &Path,
        access: Access,
        settings: &Settings,
    ) -> Result<Box<Self>> {
        let (call, doing) = match access {
            Access::Read | Access::Write => ("open", "opening"),
            Access::Create | Access::CreateNew => ("create", "creating"),
        };
        if log_enabled(Level::Info) {
            Clock::Fine.choose();
        }
        let opener = Opener::begin(world);
        let opening = Opening { session: &world.begin(call), path, access, settings };
        opening
            .run(&opener)
            .map_err(|error| error.during(format_args!("{doing} {}", path.display())))
    }

    /// Takes part in an [`open`](Self::open) only to make it fail, for this reason.
    pub(crate) fn refuse(world: &World, call: &'static str, why: crate::Error) {
        let (session, mut envelope) = (world.begin(call), Envelope::default());
        envelope.failed = 1;
        // The caller has its own error to report.
        let _ = envelope.allreduce(&session).and_then(|_| agree(&session, Err(why)));
    }
}

fn parse(given: &[(String, String)], unknown: impl Fn(&str)) -> Result<Hints> {
    let mut hints = Hints::default();
    for (key, value) in given {
        if !hints.set(key, value)? {
            unknown(key);
        }
    }
    hints.atomic |= hints.keep_previous;
    Ok(hints)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// With links and `..` resolved, as far as the file exists.
fn canonical(path: &Path) -> PathBuf {
    let path = absolute(path);
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}

impl Opening<'_> {
    fn creates(&self) -> bool {
        matches!(self.access, Access::Create | Access::CreateNew)
    }

    fn run(&self, opener: &Opener<'_>) -> Result<Box<Dataset>> {
        self.check_same_path()?;
        let started = Instant::now();
        loop {
            if let Some(opened) = self.attempt(started)? {
                #[cfg(feature = "netcdf4")]
                if opened.format.is_netcdf4() {
                    return Ok(
                        opener.finish(self.session.name(), Netcdf4::open(self.session, opened)?)
                    );
                }
                return Ok(opener.finish(self.session.name(), Classic::open(self.session, opened)?));
            }
        }
    }

    /// Fails unless all ranks name the same file. Otherwise each file would get only a part of the
    /// data.
    fn check_same_path(&self) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        let purpose = if self.access == Access::Read { " for reading" } else { " for writing" };
        (absolute(self.path), purpose).hash(&mut hasher);
        let mut envelope = Envelope::default();
        envelope.digest = hasher.finish();
        let all = envelope.allreduce(self.session)?;
        if all.failed != 0 {
            return agree(self.session, Ok(()));
        }
        if all.differs == 0 {
            return Ok(());
        }
        let own =
            [canonical(self.path).as_os_str().as_encoded_bytes(), purpose.as_bytes()].concat();
        let root = announce(self.session, || Ok(own.clone()))?;
        let rank = self.session.world().job_rank();
        let [own_text, root_text] = [&own, &root].map(|path| String::from_utf8_lossy(path));
        let differs =
            || error!(Mismatch, "rank {rank} means {own_text}, but rank 0 means {root_text}");
        agree_on_first(self.session, if own == root { Ok(()) } else { Err(differs()) })
    }

    /// `None` if the file was replaced before all ranks had it.
    fn attempt(&self, started: Instant) -> Result<Option<Opened>> {
        let mut origin = Origin::default();
        let opened = self.follow(&mut origin, started);
        if origin.is_made && !matches!(opened, Ok(Some(_))) {
            let is_empty = self.path.metadata().is_ok_and(|found| found.len() == 0);
            let _ = is_empty.then(|| self.settings.file_system.remove(self.path));
        }
        opened
    }

    fn follow(&self, origin: &mut Origin, started: Instant) -> Result<Option<Opened>> {
        let (session, file_system, mut root) = (self.session, &self.settings.file_system, None);
        let message = announce(session, || {
            ensure!(started.elapsed() < 2 * PATIENCE, Stale, "it is replaced faster than it opens");
            let (storage, told) = self.open_first(origin)?;
            root = Some(storage);
            Ok(told.encode())
        })?;
        let told =
            Announcement::decode(&mut Reader(&message)).ok_or_else(|| garbled(session, 0))?;
        let hints = parse(&told.hints, |_| ())?;
        if origin.draft.is_none() && !told.draft.as_os_str().is_empty() {
            origin.draft = Some(Draft::of_root(file_system.clone(), told.draft.clone()));
        }
        let proof = Proof {
            session,
            file_system: &**file_system,
            path: origin.draft.as_ref().map_or(self.path, Draft::path),
            access: self.access,
            claim: told.claim,
            takes_replicas: hints.replicas,
        };
        let Some((storage, site)) = proof.run(root)? else { return Ok(None) };

        let (world, is_atomic) = (session.world(), hints.atomic && self.creates());
        let mut writer_lock = std::mem::take(&mut origin.writer_lock);
        writer_lock.byte = told.claim.writer_lock;
        writer_lock.exclusivity = match hints.only_writer || is_atomic {
            true => Exclusivity::Certain,
            false if self.creates() => Exclusivity::Presumed,
            false => Exclusivity::Unknown,
        };
        let threads = hints.threads.map_or(world.cores(), |threads| threads as usize);
        let tuning = Tuning::new(site, &hints, &world.hosts());
        let tuning = if world.shared_memory().is_some() { tuning.sharing_memory() } else { tuning };
        let io = Io::new(storage, tuning, threads, writer_lock);
        if hints.sync_on_close.unwrap_or(is_atomic) {
            io.expect_sync();
        }
        if self.creates() {
            announce_status(session, || self.start(&io, origin, told.format, is_atomic))?;
            (world.rank() != 0).then(|| io.invalidate());
        }
        let mut draft = origin.draft.take();
        draft.take_if(|_| !is_atomic).as_mut().map(Draft::keep);
        draft.iter_mut().for_each(|draft| draft.keeps_previous = hints.keep_previous);
        let (path, file_system) = (self.path.into(), file_system.clone());
        let Announcement { format, fill, .. } = told;
        Ok(Some(Opened { path, access: self.access, file_system, io, draft, hints, format, fill }))
    }

    /// Rank 0's part. It changes no file that exists.
    fn open_first(&self, origin: &mut Origin) -> Result<(Box<dyn Storage>, Announcement)> {
        let mut given = self.settings.hints.clone();
        given.extend(hints::split(
            &std::env::var_os("PINC_HINTS").unwrap_or_default().to_string_lossy(),
        ));
        let rank = self.session.world().job_rank();
        let hints = parse(&given, |key| {
            log(Level::Warn, rank, format_args!("the unknown hint `{key}` is ignored"))
        })?;
        let [size, count] = [hints.stripe_size, hints.stripe_count].map(|it| it.unwrap_or(0));
        let format = hints.format.unwrap_or(self.settings.format);
        ensure!(
            cfg!(feature = "netcdf4") || !(self.creates() && format.is_netcdf4()),
            Unsupported,
            "{format} needs pinc-core's feature `netcdf4`"
        );
        origin.writer_lock.byte = WriterLock::new_byte();
        let storage = match self.access {
            Access::Read => self.open(Access::Read, Striping::default())?,
            Access::Write => self.join(&mut origin.writer_lock)?,
            _ => self.make(origin, hints.atomic, Striping { size, count })?,
        };
        let has = storage.capabilities().striping.count;
        if self.creates() && count > 0 && has > 0 && count != has {
            let warning = format_args!("{} has {has} stripes, not {count}", self.path.display());
            log(Level::Warn, rank, warning);
        }
        // Each container tells its own variants apart, and reports what cannot be read.
        let format = match self.creates() {
            true => format,
            #[cfg(feature = "netcdf4")]
            false if netcdf4::is_hdf5(&*storage)? => Format::Netcdf4,
            false => Format::default(),
        };
        let fill = self.settings.fill;
        let (claim, draft) = (
            Claim::new(&*storage, &origin.writer_lock)?,
            origin.draft.iter().map(Draft::path).collect(),
        );
        Ok((storage, Announcement { hints: given, format, fill, claim, draft }))
    }

    fn open(&self, access: Access, wanted: Striping) -> io::Result<Box<dyn Storage>> {
        self.settings.file_system.open(self.path, access, wanted)
    }

    /// Becomes one of the writers of a file that exists.
    fn join(&self, writer_lock: &mut WriterLock) -> Result<Box<dyn Storage>> {
        loop {
            let storage = self.open(Access::Write, Striping::default())?;
            writer_lock.take(&*storage);
            drop(HeldMutex::new(&*storage, writer_lock, self.session.world().timeout())?);
            if writer_lock.has_other_writers(&*storage) {
                thread::sleep(classic::grace_period(storage.capabilities().shared));
            }
            // The writer that was waited for may have put a copy in its place.
            if storage.identity().is_ok_and(|it| it.is_linked)
                || storage.is_at(self.path).unwrap_or(true)
            {
                self.settings.file_system.remove_leftover(self.path, Access::Write);
                return Ok(storage);
            }
        }
    }

    /// Creates the file. An existing one with contents is replaced if possible, and not emptied, so
    /// that its readers keep it.
    fn make(
        &self,
        origin: &mut Origin,
        atomic: bool,
        wanted: Striping,
    ) -> Result<Box<dyn Storage>> {
        let file_system = &self.settings.file_system;
        let mut adopt = |Replacement { path, target, storage }| {
            origin.draft = Some(Draft::new(file_system.clone(), path, target, self.access));
            storage
        };
        let is_full = |error: io::Error| crate::Error::from(error).is_storage_full();
        let old = (!atomic && self.access == Access::Create)
            .then(|| self.open(Access::Write, Striping::default()));
        let storage = match old {
            None if atomic => adopt(file_system.prepare_draft(self.path, self.access, wanted)?),
            Some(Ok(old)) => {
                file_system.remove_leftover(self.path, Access::Create);
                let is_used = old.length()? > 0;
                let replace = || match file_system.prepare_replacement(self.path, 0, wanted) {
                    // Its other names, as in a backup, keep the old contents.
                    Err(error) if error.kind() == io::ErrorKind::TooManyLinks => {
                        file_system.prepare_draft(self.path, Access::Create, wanted)
                    }
                    prepared => prepared,
                };
                match is_used.then(replace).and_then(Result::ok).map(adopt) {
                    // The old file may be what has filled the disk.
                    Some(new) if !new.allocate(0, 1).is_err_and(is_full) => {
                        origin.old = Some(old);
                        new
                    }
                    _ => {
                        origin.draft = None;
                        old
                    }
                }
            }
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {
                let new = self.open(self.access, wanted)?;
                file_system.remove_leftover(self.path, Access::Create);
                origin.is_made = true;
                new
            }
        };
        origin.writer_lock.take(&*storage);
        Ok(storage)
    }

    /// Rank 0's part of a create, now that all ranks have the file. From its first moment, the new
    /// file is a valid one.
    fn start(&self, io: &Io, origin: &Origin, format: Format, is_atomic: bool) -> Result<()> {
        let old = origin.old.as_deref().unwrap_or(&*io.storage);
        let _held = HeldMutex::new(old, &io.writer_lock, self.session.world().timeout())?;
        // Another handle of this same process is probably a forgotten one, and does not block a
        // replacement. Its `close` reports that the file was replaced.
        let has_writers = if origin.old.is_some() {
            WriterLock::has_other_processes
        } else {
            WriterLock::has_other_writers
        };
        if has_writers(&io.writer_lock, old) {
            return Err(classic::busy("delete it first, if that is to be given up"));
        }
        let bytes = match format {
            #[cfg(feature = "netcdf4")]
            _ if format.is_netcdf4() => netcdf4::empty_file(format)?,
            _ => classic::empty_file(format),
        };
        io.write(&bytes, 0)?;
        if io.length()? > bytes.len() as u64 {
            io.set_length(bytes.len() as u64)?;
        }
        io.flush()?;
        origin.draft.iter().filter(|_| !is_atomic).try_for_each(Draft::take_name)
    }
}
