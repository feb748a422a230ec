//! Starting a program without copying this process's memory.
//!
//! `posix_spawn` cannot set a limit before the program starts, and `Command::pre_exec` needs a
//! `fork`, which is slow in a large process. So this does what `posix_spawn` does: the child
//! borrows our memory, and the calling thread sleeps until the child has called `execve`.

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;

use nix::sched::{CloneFlags, clone};
use nix::sys::signal::{SigSet, SigmaskHow, Signal::SIGHUP};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, chdir, getpid, getppid,
    set_parent_process_death_signal, setrlimit, setsid, waitpid,
};

use super::{checked, is_signal_ignored, landlock, restore_default_action};

const STACK_SIZE: usize = 32 << 10;

/// All that a new process is given. It is ready beforehand, since the child must not allocate.
pub(in crate::sys) struct NewProcess<'a> {
    pub executable: &'a CStr,
    pub arguments: &'a [CString],
    /// Each is `NAME=value`.
    pub environment: &'a [CString],
    pub folder: &'a CStr,
    /// Its standard input, output and error. None may be one of our own three.
    pub streams: [BorrowedFd<'a>; 3],
    /// Resource limits. One that the system refuses stays as it is inherited.
    pub limits: &'a [(Resource, Rlimit)],
    /// The Landlock ruleset that confines it, if any.
    pub ruleset: Option<BorrowedFd<'a>>,
}

impl NewProcess<'_> {
    /// Starts the process. It leads a new session, so it has no terminal. The kernel kills it when
    /// the calling thread ends.
    pub fn spawn(&self) -> io::Result<Pid> {
        let (arguments, environment) = (pointers(self.arguments), pointers(self.environment));
        let (parent, mut stack, mut failure) = (getpid(), vec![0; STACK_SIZE], None);
        let child = Box::new(|| {
            let Err(error) = self.execute(parent, &arguments, &environment);
            failure = Some(error);
            127
        });
        // Our signal handlers must not run in the child, where they would act on our memory.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
        // SAFETY: this thread sleeps until the child has left our memory, so all that the child
        // borrows outlives it. The child only makes system calls: it takes no lock, allocates
        // nothing, cannot panic, and needs a small part of its stack.
        let started = unsafe { clone(child, &mut stack, flags, Some(libc::SIGCHLD)) };
        mask.thread_set_mask()?;
        let child = Pid::from_raw(started?.as_raw()).expect("a child's id is above zero");
        match failure {
            None => Ok(child),
            Some(error) => {
                _ = waitpid(Some(child), WaitOptions::empty());
                Err(error)
            }
        }
    }

    /// Runs in the child.
    fn execute(
        &self,
        parent: Pid,
        arguments: &[*const c_char],
        environment: &[*const c_char],
    ) -> io::Result<Infallible> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before that call.
        if getppid() != Some(parent) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        setsid()?;
        for (number, stream) in (0..).zip(self.streams) {
            // SAFETY: the child has a table of descriptors of its own, so none of ours is replaced.
            checked(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
        }
        for &(resource, limit) in self.limits {
            _ = setrlimit(resource, limit);
        }
        // An ignored SIGHUP is the wish of `nohup`.
        nix::sys::signal::Signal::iterator()
            .filter(|&signal| signal != SIGHUP || !is_signal_ignored(libc::SIGHUP))
            .for_each(restore_default_action);
        SigSet::empty().thread_set_mask()?;
        chdir(self.folder)?;
        self.ruleset.map_or(Ok(()), landlock::restrict_self)?;
        // SAFETY: both lists end with a null pointer, and the strings that they point to are alive.
        unsafe { libc::execve(self.executable.as_ptr(), arguments.as_ptr(), environment.as_ptr()) };
        Err(io::Error::last_os_error())
    }
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([null()]).collect()
}
