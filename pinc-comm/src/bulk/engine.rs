//! The thread that makes all calls to a library of collectives.
//!
//! Such calls can block for good, and device runtimes keep their current device per thread. With a
//! thread of their own, the program's threads keep their devices, and can walk away from a call
//! when a rank dies or the deadline passes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::step::{Kind, Step};
use crate::endpoint::Endpoint;
use crate::launch::Launch;
use crate::os::{Timer, without_signals};
use crate::start_up::StartUp;
use crate::{Buffer, Call, Error, ErrorKind, Result, interrupt};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const IDLE_INTERVAL: Duration = Duration::from_micros(200);
/// How long to wait for the library to close, when all is well and after a failure.
const CLOSING: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(1)];

/// A communicator of the whole job, in some library.
pub(crate) trait Communicator {
    /// What the library has functions for.
    fn kinds(&self) -> Vec<Kind>;

    /// Carries out a step, or gives `false` if the hardware has refused it. After a failure, the
    /// step's buffers are leaked.
    fn run(&mut self, step: &mut Step, flags: &Flags) -> Result<bool>;

    /// Does what other ranks may still need of this one for their last step.
    fn idle(&mut self) {}

    /// Frees what can be freed without waiting long for other ranks.
    fn close(self: Box<Self>, healthy: bool);
}

/// Opens a [`Communicator`]. Collective.
pub(crate) type Open = fn(&Launch, &Arc<StartUp>, &Flags) -> Result<Box<dyn Communicator>>;

/// What the program's thread wants of the library's.
#[derive(Debug, Default)]
pub(crate) struct Flags {
    given_up: AtomicBool,
    busy: AtomicBool,
}

impl Flags {
    /// Fails once nobody waits any more.
    pub(crate) fn check(&self) -> Result<()> {
        let failure = || Error::new(ErrorKind::Transport, "the call was given up");
        if self.given_up.load(SeqCst) { Err(failure()) } else { Ok(()) }
    }
}

type Slot = Option<Box<dyn Communicator>>;
type Task = Box<dyn FnOnce(&mut Slot, &Flags) + Send>;

#[derive(Debug)]
pub(super) struct Engine {
    name: &'static str,
    tasks: Option<Sender<Task>>,
    flags: Arc<Flags>,
    tcp: Endpoint,
}

fn serve(tasks: &Receiver<Task>, flags: &Flags) {
    let mut slot: Slot = None;
    loop {
        let limit = if flags.busy.load(SeqCst) { IDLE_INTERVAL } else { Duration::MAX };
        match tasks.recv_timeout(limit) {
            Ok(task) => task(&mut slot, flags),
            Err(RecvTimeoutError::Timeout) => {
                slot.iter_mut().for_each(|communicator| communicator.idle())
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn close(slot: &mut Slot, flags: &Flags) {
    slot.take().into_iter().for_each(|communicator| communicator.close(flags.check().is_ok()));
}

impl Engine {
    pub(super) fn start(name: &'static str, tcp: Endpoint) -> Result<Self> {
        let ((tasks, queue), flags) = (mpsc::channel(), Arc::<Flags>::default());
        let (builder, theirs) =
            (thread::Builder::new().name(format!("pinc-{name}")), flags.clone());
        without_signals(|| builder.stack_size(8 << 20).spawn(move || serve(&queue, &theirs)))
            .map_err(|error| Error::transport("starting a thread", error))?;
        Ok(Self { name, tasks: Some(tasks), flags, tcp })
    }

    fn order<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Slot, &Flags) -> T + Send + 'static,
    ) -> Receiver<T> {
        let (reply, answer) = mpsc::sync_channel(1);
        let task: Task = Box::new(move |slot, flags| _ = reply.send(task(slot, flags)));
        let _ = self.tasks.as_ref().map(|tasks| tasks.send(task));
        answer
    }

    /// Waits for `task` while all members of `call` live. Any failure is the end of the library's
    /// use, on all ranks.
    fn perform<T: Send + 'static>(
        &mut self,
        call: &Call<'_>,
        task: impl FnOnce(&mut Slot, &Flags) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.tcp.check_members(call).and(self.flags.check()).map_err(|error| self.fail(error))?;
        self.flags.busy.store(true, SeqCst);
        let (answer, mut started) = (self.order(task), Timer::start());
        let (me, name) = (call.rank(), self.name);
        let failure = loop {
            let own = match started.sleep(LOOK_INTERVAL, |limit| answer.recv_timeout(limit)) {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(cause)) => {
                    // The library may have been the first to notice a death.
                    thread::sleep(LOOK_INTERVAL);
                    Some(Error::transport(format!("{name} failed on rank {me} in {call}"), cause))
                }
                Err(RecvTimeoutError::Disconnected) => Some(Error::transport(name, "it panicked")),
                Err(RecvTimeoutError::Timeout) => (started.elapsed() >= call.timeout).then(|| {
                    let waited = format!("rank {me} waited {:.1?} in {call}", started.elapsed());
                    Error::new(
                        ErrorKind::Timeout,
                        format!("{waited} for {name}, with all ranks in it"),
                    )
                }),
            };
            let own = own.or_else(|| interrupt::check(started.elapsed(), me, call).err());
            if let Some(failure) = self.tcp.check_members(call).err().or(own) {
                break failure;
            }
        };
        Err(self.fail(failure))
    }

    pub(super) fn fail(&mut self, cause: Error) -> Error {
        self.tcp.break_down(&cause);
        self.flags.given_up.store(true, SeqCst);
        self.rest();
        // A device stays busy with a stuck step until it is told otherwise.
        self.order(close);
        cause
    }

    /// Gives the kinds of step that are offered.
    pub(super) fn open(
        &mut self,
        launch: &Launch,
        start_up: &Arc<StartUp>,
        open: Open,
    ) -> Result<Vec<Kind>> {
        let (launch, theirs) = (launch.clone(), start_up.clone());
        self.perform(&start_up.call(), move |slot, flags| {
            Ok(slot.insert(open(&launch, &theirs, flags)?).kinds())
        })
    }

    /// Gives what has arrived, or `None` if the hardware has refused the step.
    pub(super) fn attempt(&mut self, call: &Call<'_>, mut step: Step) -> Result<Option<Buffer>> {
        let done = self.perform(call, |slot, flags| {
            match slot.as_mut().map_or(Ok(false), |communicator| communicator.run(&mut step, flags))
            {
                // Buffers go back to the pool of the thread that they came from.
                Ok(done) => Ok((done, step)),
                Err(error) => {
                    flags.busy.store(false, SeqCst);
                    std::mem::forget(step);
                    Err(error)
                }
            }
        });
        done.map(|(done, step)| done.then_some(step.into))
    }

    pub(super) fn run(&mut self, call: &Call<'_>, step: Step) -> Result<Buffer> {
        let refusal = |name| Error::transport(name, format!("a step of {call} is not supported"));
        self.attempt(call, step)?.ok_or_else(|| self.fail(refusal(self.name)))
    }

    /// No rank needs this one's library any longer.
    pub(super) fn rest(&mut self) {
        self.flags.busy.store(false, SeqCst);
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // A forked child has no such thread, and at exit the library may have shut down already.
        if self.tcp.is_defunct() {
            return std::mem::forget(self.tasks.take());
        }
        let _ = self.order(close).recv_timeout(CLOSING[usize::from(self.flags.check().is_err())]);
    }
}
