//! A UCC library, context and team, and collectives on them.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::out_of_band;
use super::sys::*;
use crate::bulk::{Action, Communicator, Flags, Kind, Part, Step};
use crate::native::text;
use crate::start_up::StartUp;
use crate::{Buffer, Error, Result};

const SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);
/// Closing is collective. A rank waits this long for the others, and else leaves all as it is.
const LAST_MEETING: Duration = Duration::from_millis(250);

/// Nothing is freed unless all ranks [`close`](Communicator::close) it together.
pub(super) struct Team {
    ucc: &'static Ucc,
    start_up: Arc<StartUp>,
    rank: usize,
    size: usize,
    library: Handle,
    context: Handle,
    team: Handle,
}

impl Team {
    pub(super) fn new(
        ucc: &'static Ucc,
        prefix: &CStr,
        start_up: Arc<StartUp>,
        flags: &Flags,
    ) -> Result<Self> {
        let (rank, size) = (start_up.call().position, start_up.call().members.len());
        let [library, context, team] = [null_mut(); 3];
        let mut this = Self { ucc, start_up, rank, size, library, context, team };
        let oob = out_of_band::over(&this.start_up);
        this.open_context(prefix, oob)?;

        let params = TeamParams {
            mask: UCC_TEAM_PARAM_FIELD_EP
                | UCC_TEAM_PARAM_FIELD_EP_RANGE
                | UCC_TEAM_PARAM_FIELD_OOB,
            ep: rank as u64,
            ep_range: UCC_COLLECTIVE_EP_RANGE_CONTIG,
            oob,
            ..Default::default()
        };
        // SAFETY: the context is open, and the team is tested only once it has been posted.
        unsafe {
            let status = (ucc.ucc_team_create_post)(&mut this.context, 1, &params, &mut this.team);
            this.check("ucc_team_create_post", status)?;
            this.wait(
                "creating a team",
                || flags.check(),
                || (ucc.ucc_team_create_test)(this.team),
            )?;
        }
        Ok(this)
    }

    fn open_context(&mut self, prefix: &CStr, oob: OutOfBand) -> Result<()> {
        let (ucc, mut config) = (self.ucc, null_mut());
        // One thread makes pinc's calls. But the first user of UCC decides for the whole process
        // whether its pools have locks, and an MPI or PyTorch may be using it on another.
        let (mask, thread_mode) = (UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_MULTIPLE);
        let library = LibraryParams { mask, thread_mode, ..Default::default() };
        let context =
            ContextParams { mask: UCC_CONTEXT_PARAM_FIELD_OOB, oob, ..Default::default() };
        // SAFETY: all pointers are to live values, and each handle is used only after the call
        // that gives it has succeeded, and until it is released.
        unsafe {
            let status = (ucc.ucc_lib_config_read)(prefix.as_ptr(), null(), &mut config);
            self.check("ucc_lib_config_read", status)?;
            let status = (ucc.ucc_init_version)(1, 2, &library, config, &mut self.library);
            (ucc.ucc_lib_config_release)(config);
            self.check("ucc_init", status)?;

            let status = (ucc.ucc_context_config_read)(self.library, null(), &mut config);
            self.check("ucc_context_config_read", status)?;
            let status =
                (ucc.ucc_context_create)(self.library, &context, config, &mut self.context);
            (ucc.ucc_context_config_release)(config);
            self.check("ucc_context_create", status)
        }
    }

    fn check(&self, doing: &str, status: Status) -> Result<()> {
        if status >= UCC_OK {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        Err(Error::transport(doing, unsafe { text((self.ucc.ucc_status_string)(status)) }))
    }

    /// Lets UCC work until `status` is no longer "in progress", for as long as that is `wanted`.
    fn wait(
        &self,
        doing: &str,
        wanted: impl Fn() -> Result<()>,
        status: impl Fn() -> Status,
    ) -> Result<()> {
        let started = Instant::now();
        loop {
            match status() {
                status if status <= UCC_OK => return self.check(doing, status),
                _ => wanted()?,
            }
            self.progress();
            if started.elapsed() < SPIN { thread::yield_now() } else { thread::sleep(NAP) }
        }
    }

    fn progress(&self) {
        // UCC turns to UCX only once in some calls, while it has nothing queued.
        for _ in 0..16 {
            // SAFETY: the context is open.
            unsafe { (self.ucc.ucc_context_progress)(self.context) };
        }
    }
}

fn block(buffer: &mut Buffer) -> Side {
    let (datatype, mem_type) = (UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST);
    Side { info: Block { buffer: buffer.as_mut_ptr(), count: buffer.len(), datatype, mem_type } }
}

fn blocks(buffer: &mut Buffer, [counts, displacements]: &[Vec<u64>; 2]) -> Side {
    let (buffer, counts, displacements) =
        (buffer.as_mut_ptr(), counts.as_ptr(), displacements.as_ptr());
    let (datatype, mem_type) = (UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST);
    Side { info_v: Blocks { buffer, counts, displacements, datatype, mem_type } }
}

impl Communicator for Team {
    fn kinds(&self) -> Vec<Kind> {
        vec![Kind::Broadcast, Kind::Allgather, Kind::AllToAll]
    }

    fn run(&mut self, Step { action, out, into }: &mut Step, flags: &Flags) -> Result<bool> {
        let (mut args, mut tables) = (Collective::default(), Vec::new());
        match action {
            Action::Broadcast { root } => {
                (args.coll_type, args.root) = (UCC_COLL_TYPE_BCAST, *root as u64);
                args.src = block(if *root == self.rank { out } else { into });
            }
            Action::Allgather => {
                (args.coll_type, args.src, args.dst) =
                    (UCC_COLL_TYPE_ALLGATHER, block(out), block(into));
            }
            Action::Exchange { sends, receives, .. } => {
                tables.extend([sends, receives].map(|parts| Part::table(parts, self.size)));
                (args.coll_type, args.mask) = (UCC_COLL_TYPE_ALLTOALLV, UCC_COLL_ARGS_FIELD_FLAGS);
                args.flags =
                    UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
                (args.src, args.dst) = (blocks(out, &tables[0]), blocks(into, &tables[1]));
            }
        }
        let (ucc, mut request) = (self.ucc, null_mut());
        // SAFETY: the buffers and tables outlive the request. One that fails cannot be cancelled,
        // but this context then never progresses again. A request begins with its status.
        unsafe {
            let status = (ucc.ucc_collective_init)(&mut args, &mut request, self.team);
            self.check("ucc_collective_init", status)?;
            self.check("ucc_collective_post", (ucc.ucc_collective_post)(request))?;
            self.wait("a collective", || flags.check(), || request.read_volatile())?;
            self.check("ucc_collective_finalize", (ucc.ucc_collective_finalize)(request))?;
        }
        Ok(true)
    }

    fn idle(&mut self) {
        self.progress();
    }

    fn close(self: Box<Self>, healthy: bool) {
        if !healthy || self.start_up.barrier_within(LAST_MEETING).is_err() {
            return;
        }
        let ucc = self.ucc;
        // SAFETY: no request is open, and each handle is used no more once it is destroyed.
        unsafe {
            if self.wait("", || Ok(()), || (ucc.ucc_team_destroy)(self.team)).is_ok() {
                (ucc.ucc_context_destroy)(self.context);
                (ucc.ucc_finalize)(self.library);
            }
        }
    }
}
