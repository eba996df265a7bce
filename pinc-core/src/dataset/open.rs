//! Creating and opening. Rank 0 goes first, and tells the others what it found.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use pinc_comm::World;
use pinc_comm::internal::{Level, Session, log};

use super::briefing::Briefing;
use super::{Dataset, Draft, Records};
use crate::error::{Result, error};
use crate::format::{Format, Header, decode};
use crate::hints::{self, Hints};
use crate::plan::{Site, Tuning};
use crate::storage::{Access, FileSystem, Posix, Striping};
use crate::transfer::{Envelope, Io, agree, agree_on_first, announce, garbled};

/// The most bytes of a header that are read at a time.
const READ_AHEAD: usize = 1 << 20;

/// How a file is to be opened. Rank 0's count.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) format: Format,
    pub(crate) fill: bool,
    pub(crate) hints: Vec<(String, String)>,
    pub(crate) file_system: Arc<dyn FileSystem>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: Format::default(),
            fill: false,
            hints: Vec::new(),
            file_system: Arc::new(Posix),
        }
    }
}

/// One rank's way from a path to a dataset.
struct Opening<'a> {
    session: Session<'a>,
    path: &'a Path,
    access: Access,
    settings: &'a Settings,
}

/// What each rank has once it has opened the file.
struct Opened {
    io: Io,
    hints: Hints,
    header: Header,
    file_len: u64,
    draft: Option<Draft>,
}

impl Dataset {
    /// A file that is created starts in define mode. Collective.
    pub(crate) fn open(
        world: &World,
        path: &Path,
        access: Access,
        settings: &Settings,
    ) -> Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(1);
        let (call, doing) = match access {
            Access::Read | Access::Write => ("open", "opening"),
            Access::Create | Access::CreateNew => ("create", "creating"),
        };
        let opening = Opening { session: world.begin(call), path, access, settings };
        let opened =
            opening.run().map_err(|e| e.during(format_args!("{doing} {}", path.display())));
        let Opened { io, hints, mut header, file_len, draft } = opened?;
        header.owner = OPENED.fetch_add(1, Ordering::Relaxed);
        let dataset = Self {
            world: Arc::new(opening.session.open_channel(&path.to_string_lossy())),
            path: path.into(),
            absolute_path: absolute(path),
            name_is_fresh: opening.creates() && draft.is_none(),
            draft,
            file_system: settings.file_system.clone(),
            io,
            hints,
            writable: access != Access::Read,
            stored: opening.creates().then(|| header.clone()),
            is_new: opening.creates(),
            records: Records::new(&header),
            header,
            wrote_alone: false.into(),
            known_len: file_len.into(),
            reading: Mutex::new(()),
            closed: false,
        };
        let sections = &dataset.header.sections;
        let full_len = sections.file_len(dataset.header.records);
        let missing = full_len.saturating_sub(file_len.max(sections.fixed.start));
        if access == Access::Write && world.rank() == 0 && missing >= 4 {
            let warning =
                format!("the file is {missing} bytes short; if it grows, they will read as zeros");
            dataset.log(Level::Warn, warning);
        }
        Ok(dataset)
    }

    /// Takes part in an [`open`](Self::open) only to make it fail, for this reason.
    pub(crate) fn refuse(world: &World, call: &'static str, why: crate::Error) {
        let (session, mut envelope) = (world.begin(call), Envelope::default());
        envelope.failed = 1;
        // The caller has its own error to report.
        let _ = envelope.swap(&session).and_then(|_| agree(&session, Err(why)));
    }
}

/// Some more of a header, of which `have` bytes have been read.
fn read_more(io: &Io, have: usize, file_len: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; have.clamp(8 << 10, READ_AHEAD).min(file_len as usize - have)];
    io.read(&mut bytes, have as u64).map(|()| bytes)
}

/// The header that the file has now. Local.
pub(super) fn read_header(io: &Io) -> Result<Header> {
    let file_len = io.length()?;
    decode(&mut Vec::new(), file_len, &mut |bytes, needed| {
        let too_large = |_| error!(TooLarge, "a header of {needed} bytes exceeds memory");
        bytes.try_reserve(needed - bytes.len() + READ_AHEAD).map_err(too_large)?;
        while bytes.len() < needed {
            bytes.extend(read_more(io, bytes.len(), file_len)?);
        }
        Ok(())
    })
}

fn parse(given: &[(String, String)], unknown: impl Fn(&str)) -> Result<Hints> {
    let mut hints = Hints::default();
    for (key, value) in given {
        if !hints.set(key, value)? {
            unknown(key);
        }
    }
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

    fn run(&self) -> Result<Opened> {
        self.check_same_file()?;
        let (mut root, mut draft) = (None, None);
        let mut bytes = announce(&self.session, || {
            let (io, briefing) = self.open_first(&mut draft)?;
            let message = briefing.encode(&read_more(&io, 0, briefing.file_len)?);
            root = Some(io);
            Ok(message)
        })?;
        let briefing = Briefing::decode(&mut bytes).ok_or_else(|| garbled(&self.session, 0))?;
        let file_len = briefing.file_len;
        if draft.is_none() && !briefing.draft.as_os_str().is_empty() {
            draft = Some(self.draft(briefing.draft, PathBuf::new()));
        }

        let mut header = self.decode_together(root.as_ref(), &mut bytes, file_len)?;
        header.set_fill(briefing.fill);
        if self.access == Access::Write {
            header.verify(true)?;
        }

        let hints = parse(&briefing.hints, |_| ())?;
        let io = match root {
            Some(io) => self.settle_count(&io, &header, &bytes).and(io.show()).map(|()| io),
            None => {
                self.follow(draft.as_ref().map_or(self.path, Draft::path), briefing.site, &hints)
            }
        };
        agree(&self.session, io.as_ref().map(drop).map_err(Clone::clone))?;
        Ok(Opened { io: io?, hints, header, file_len, draft })
    }

    fn draft(&self, path: PathBuf, target: PathBuf) -> Draft {
        Draft::new(self.settings.file_system.clone(), path, target, self.access)
    }

    /// All ranks decode side by side. They need the same bytes at the same point, which rank 0
    /// then reads, and they find the same faults.
    fn decode_together(
        &self,
        root: Option<&Io>,
        bytes: &mut Vec<u8>,
        file_len: u64,
    ) -> Result<Header> {
        let from_root = |work: &dyn Fn(&Io) -> Result<Vec<u8>>| {
            announce(&self.session, || root.map_or(Ok(Vec::new()), work))
        };
        let mut is_vetted = false;
        decode(bytes, file_len, &mut |bytes, needed| {
            // So large an item is mostly a damaged count, which should not cost every rank memory.
            if needed - bytes.len() > 16 * READ_AHEAD && !std::mem::replace(&mut is_vetted, true) {
                from_root(&|io| read_header(io).map(|_| Vec::new()))?;
            }
            while bytes.len() < needed {
                let have = bytes.len();
                bytes.extend(from_root(&|io| read_more(io, have, file_len))?);
            }
            Ok(())
        })
    }

    /// Ranks that each opened another file would leave all of them full of holes.
    fn check_same_file(&self) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        let purpose = if self.access == Access::Read { " for reading" } else { " for writing" };
        (absolute(self.path), purpose).hash(&mut hasher);
        let mut envelope = Envelope::default();
        envelope.digest = hasher.finish();
        let all = envelope.swap(&self.session)?;
        if all.failed != 0 {
            return agree(&self.session, Ok(()));
        }
        if all.differs == 0 {
            return Ok(());
        }
        let own =
            [canonical(self.path).as_os_str().as_encoded_bytes(), purpose.as_bytes()].concat();
        let root = announce(&self.session, || Ok(own.clone()))?;
        let rank = self.session.world().job_rank();
        let [own_text, root_text] = [&own, &root].map(|path| String::from_utf8_lossy(path));
        let differs =
            || error!(Mismatch, "rank {rank} means {own_text}, but rank 0 means {root_text}");
        agree_on_first(&self.session, if own == root { Ok(()) } else { Err(differs()) })
    }

    /// Rank 0's part. Hints are checked before a file is emptied.
    fn open_first(&self, draft: &mut Option<Draft>) -> Result<(Io, Briefing)> {
        let mut given = self.settings.hints.clone();
        given.extend(hints::split(
            &std::env::var_os("PINC_HINTS").unwrap_or_default().to_string_lossy(),
        ));
        let rank = self.session.world().job_rank();
        let hints = parse(&given, |key| {
            log(Level::Warn, rank, format_args!("the unknown hint `{key}` is ignored"))
        })?;
        let [size, count] = [hints.stripe_size, hints.stripe_count]
            .map(|it| it.filter(|_| self.creates()).unwrap_or(0));
        let (file_system, wished) = (&self.settings.file_system, Striping { size, count });
        let storage = if hints.atomic && self.creates() {
            let new = file_system.prepare_draft(self.path, self.access, wished)?;
            *draft = Some(self.draft(new.path, new.target));
            new.storage
        } else {
            file_system.open(self.path, self.access, wished)?
        };
        let (medium, striping) = storage.medium();
        if count > 0 && striping.count > 0 && count != striping.count {
            let (path, has) = (self.path.display(), striping.count);
            let warning = format_args!(
                "{path} has {has} stripes, not {count}; a file keeps its own until it is deleted"
            );
            log(Level::Warn, rank, warning);
        }
        let one_kernel = self.session.world().is_one_kernel();
        let site = Site { medium, striping, one_kernel };
        let io = self.io(storage, site, &hints);

        if self.creates() {
            // From its first moment, the file is a valid one.
            io.write(&Header { format: self.settings.format, ..Header::default() }.encode(0), 0)?;
        }
        let (file_len, draft) = (io.length()?, draft.iter().map(Draft::path).collect());
        Ok((io, Briefing { hints: given, fill: self.settings.fill, site, file_len, draft }))
    }

    /// A streaming count would grow with the file's length, ahead of the data.
    fn settle_count(&self, io: &Io, header: &Header, bytes: &[u8]) -> Result<()> {
        let (offset, count) = header.encode_records(header.records);
        let is_settled =
            self.access != Access::Write || bytes[offset as usize..].starts_with(&count);
        if is_settled { Ok(()) } else { io.write(&count, offset) }
    }

    /// Every other rank's part.
    fn follow(&self, path: &Path, site: Site, hints: &Hints) -> Result<Io> {
        let access = if self.creates() { Access::Write } else { self.access };
        let storage =
            self.settings.file_system.open(path, access, Striping::default()).map_err(|error| {
                crate::Error::from(error)
                    .during("cannot open the file that rank 0 has; is its folder shared?")
            })?;
        Ok(self.io(storage, site, hints))
    }

    fn io(&self, storage: Box<dyn crate::storage::Storage>, site: Site, hints: &Hints) -> Io {
        let world = self.session.world();
        let threads = hints.threads.map_or(world.cores(), |threads| threads as usize);
        Io::new(storage, Tuning::new(site, hints, &world.hosts()), threads)
    }
}
