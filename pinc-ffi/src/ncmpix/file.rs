//! Open files by their ids, and the checks that many calls share.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use pinc_core::internal::{Change, Global, Info, Raw, generation};
use pinc_core::{DimId, VarId, Variable};

use super::attached::Attached;
use crate::constants::NC_GLOBAL;
use crate::fault::{Fault, Result, ensure, fault};

#[derive(Debug)]
pub(super) struct File {
    pub(super) raw: Raw,
    pub(super) writable: bool,
    /// Whether it is in independent data mode.
    pub(super) independent: bool,
    /// Whether it has been created, and has had no `enddef`.
    pub(super) is_new: bool,
    /// The hint `pnetcdf_rules`.
    pub(super) as_pnetcdf: bool,
    /// The hints as the caller gave them.
    pub(super) hints: Info,
    /// For each variable that was in the file when it was opened: whether no call has set its fill
    /// mode since.
    pub(super) fill_unknown: Vec<bool>,
    pub(super) attached: Attached,
}

/// Empty once the file is closed, for a thread that was already waiting for it.
type Slot = Arc<Mutex<Option<File>>>;

#[derive(Debug)]
struct Entry {
    /// `None` in a forked child that cannot have the file.
    slot: Option<Slot>,
    generation: u64,
}

static FILES: Global<BTreeMap<i32, Entry>> = Global::new(BTreeMap::new());

impl Entry {
    /// A forked child leaks a file that another thread was using at the fork, and cannot use it.
    fn slot(&mut self, (ncid, generation): (i32, u64)) -> Result<Slot> {
        if std::mem::replace(&mut self.generation, generation) != generation {
            let is_idle =
                |file: &Option<File>| file.as_ref().is_none_or(|it| !it.raw.is_in_background());
            std::mem::forget(
                self.slot.take_if(|slot| !slot.try_lock().is_ok_and(|it| is_idle(&it))),
            );
        }
        self.slot.clone().ok_or_else(|| {
            fault!(
                NC_EBADID,
                "another thread was using the file {ncid} when this process was forked"
            )
        })
    }
}

/// Registers an exit handler that counts the independently written records of files left open.
pub(super) fn salvage_at_exit() {
    /// `exit` may come from a signal handler, so no lock is waited for.
    extern "C" fn at_exit() {
        let own = |entry: &Entry| entry.slot.clone().filter(|_| entry.generation == generation());
        let slots = FILES.try_with(|files| Vec::from_iter(files.values().filter_map(own)));
        for mut file in slots.iter().flatten().filter_map(|slot| slot.try_lock().ok()) {
            let _ = catch_unwind(AssertUnwindSafe(|| file.as_mut().map(|file| file.raw.salvage())));
        }
    }
    static IS_ADDED: AtomicBool = AtomicBool::new(false);
    if !IS_ADDED.swap(true, Ordering::Relaxed) {
        // SAFETY: the handler is a plain function, and does not unwind.
        unsafe { libc::atexit(at_exit) };
    }
}

/// Gives the file an id, which is not reused until the counter wraps. Multiples of 65,536 are
/// skipped: they are libnetcdf's ids, or the 0 of a variable that was never set. Under PnetCDF's
/// rules, a file gets the lowest free id below 1024 instead.
pub(super) fn register(file: File) -> i32 {
    const REUSED: i32 = 1024;
    static NEXT: AtomicI32 = AtomicI32::new(REUSED);
    let mut reusable = 0..if file.as_pnetcdf { REUSED } else { 0 };
    let entry = Entry { slot: Some(Arc::new(Mutex::new(Some(file)))), generation: generation() };
    FILES.with(|files| {
        loop {
            let fresh = || NEXT.fetch_add(1, Ordering::Relaxed) & i32::MAX;
            let ncid = reusable.next().or_else(|| Some(fresh()).filter(|it| it % 65_536 != 0));
            if let Some(ncid) = ncid.filter(|ncid| !files.contains_key(ncid)) {
                files.insert(ncid, entry);
                return ncid;
            }
        }
    })
}

pub(super) fn open_ids() -> Vec<i32> {
    FILES.with(|files| files.keys().copied().collect())
}

fn unknown(ncid: i32) -> Fault {
    fault!(NC_EBADID, "no open file has the id {ncid}")
}

/// Locks the file, waits for its background writes, and runs `call`. A failure gets the file's path.
pub(super) fn with_file<T>(ncid: i32, call: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    with_definitions(ncid, |file| {
        file.raw.catch_up();
        call(file)
    })
}

/// The same without waiting for the background, so the record count may be out of date.
pub(super) fn with_definitions<T>(
    ncid: i32,
    call: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    thread_local! {
        /// The file of this thread's last call, with its id and the generation. A small call should
        /// not wait for the table.
        static LAST: Cell<Option<((i32, u64), Slot)>> = const { Cell::new(None) };
    }
    let key = (ncid, generation());
    let last = LAST.try_with(Cell::take).ok().flatten().filter(|(its, _)| *its == key);
    let find = || FILES.with(|files| files.get_mut(&ncid).ok_or_else(|| unknown(ncid))?.slot(key));
    let was_known = last.is_some();
    let slot = last.map_or_else(find, |(_, slot)| Ok(slot))?;
    // A panic has been reported by the call that met it; later calls go on.
    let mut held = slot.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(file) = held.as_mut() else {
        drop(held);
        // A newer file may have the id.
        return if was_known { with_definitions(ncid, call) } else { Err(unknown(ncid)) };
    };
    let result = call(file);
    let result =
        result.map_err(|it| if it.names_file { it } else { it.about(file.raw.path().display()) });
    drop(held);
    let _ = LAST.try_with(|last| last.set(Some((key, slot))));
    result
}

/// Takes the file, whose id is then no longer valid.
pub(super) fn take_file(ncid: i32) -> Result<File> {
    let mut file = remove(ncid)?;
    file.raw.catch_up();
    Ok(file)
}

fn remove(ncid: i32) -> Result<File> {
    let mut entry = FILES.with(|files| files.remove(&ncid)).ok_or_else(|| unknown(ncid))?;
    let slot = entry.slot((ncid, generation()))?;
    slot.lock().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(|| unknown(ncid))
}

pub(crate) fn drop_file(ncid: i32) -> Result {
    remove(ncid).map(drop)
}

impl File {
    pub(super) fn is_defining(&self) -> bool {
        self.raw.stored_variables().is_some()
    }

    pub(super) fn check_writable(&self) -> Result {
        ensure!(self.writable, NC_EPERM);
        Ok(())
    }

    pub(super) fn check_defining(&self) -> Result {
        ensure!(self.is_defining(), NC_ENOTINDEFINE);
        Ok(())
    }

    pub(super) fn check_not_defining(&self) -> Result {
        ensure!(!self.is_defining(), NC_EINDEFINE);
        Ok(())
    }

    pub(super) fn check_data_mode(&self, collective: bool) -> Result {
        self.check_not_defining()?;
        ensure!(!(collective && self.independent), NC_EINDEP);
        ensure!(collective || self.independent, NC_ENOTINDEP);
        Ok(())
    }

    pub(super) fn dim(&self, dimid: i32) -> Result<DimId> {
        self.raw
            .dim_id(dimid as usize)
            .ok_or_else(|| fault!(NC_EBADDIM, "there is no dimension {dimid}"))
    }

    /// The owner of an attribute.
    pub(super) fn owner(&self, varid: i32) -> Result<Option<VarId>> {
        let var = || {
            self.raw
                .var_id(varid as usize)
                .ok_or_else(|| fault!(NC_ENOTVAR, "there is no variable {varid}"))
        };
        (varid != NC_GLOBAL).then(var).transpose()
    }

    pub(super) fn var(&self, varid: i32) -> Result<Variable<'_>> {
        Ok(self.raw.variable(self.owner(varid)?.ok_or_else(|| fault!(NC_EGLOBAL))?)?)
    }

    /// Files do not store the fill mode. PnetCDF assumes that it is on, which allows `fill_var_rec`
    /// after a restart. New records of such a variable are still not filled automatically.
    pub(super) fn is_in_fill_mode(&self, var: Variable<'_>) -> bool {
        var.is_filled() || self.fill_unknown.get(var.id().index()) == Some(&true)
    }

    /// Makes a change to the header that data mode allows too. There it is collective, and is
    /// written at once; `check` is told which mode it is in.
    #[inline]
    pub(super) fn change_header<'a>(
        &mut self,
        check: impl FnOnce(&Self, bool) -> Result<Change<'a>>,
    ) -> Result {
        self.check_writable()?;
        if self.is_defining() {
            let change = check(self, true)?;
            return Ok(self.raw.apply(change)?);
        }
        if self.independent {
            self.raw.settle("change header")?;
        }
        match check(self, false) {
            Ok(change) => Ok(self.raw.amend(Ok(change))?),
            Err(fault) => {
                // The others go on, and this rank has its own error to report.
                let _ = self.raw.amend(Err(&fault.message));
                Err(fault)
            }
        }
    }

    /// Returns the result of checking a write, and records a failure. An atomic file is then not
    /// published, as it would lack those values.
    #[inline]
    pub(super) fn note_refusal<T>(&mut self, checked: Result<T>) -> Result<T> {
        checked.inspect_err(|fault| self.raw.note_refusal(&fault.message))
    }
}
