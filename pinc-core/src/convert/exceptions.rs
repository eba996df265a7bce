//! Keeps floating-point exceptions from the program.
//!
//! A conversion compares NaNs and rounds values that do not fit, and reports those as errors. A
//! debug build that traps such operations must live to get the error, and a program that reads the
//! flags must find only its own.

/// Runs `work` with no exception trapped, and then restores the thread's traps and flags.
///
/// The compiler moves arithmetic freely, so `work` must do its own behind a function pointer.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn held<T>(work: impl FnOnce() -> T) -> T {
    use std::arch::asm;

    /// The bits of MXCSR that mask the six exceptions.
    const MASKS: u32 = 0x3f << 7;

    let read = || {
        let mut state = 0_u32;
        // SAFETY: this stores four bytes to `state`, and every x86-64 has SSE.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
        state
    };
    // SAFETY: the state is the thread's own, at most with more exceptions masked.
    let write = |state: u32| unsafe { asm!("ldmxcsr [{}]", in(reg) &state, options(nostack)) };

    // Writing is slow, and most calls need none. `feholdexcept` would save the x87 unit too.
    let before = read();
    if before & MASKS != MASKS {
        write(before | MASKS);
    }
    let result = work();
    if read() != before {
        write(before);
    }
    result
}

/// Runs `work` with no exception trapped, and then restores the thread's traps and flags.
///
/// The compiler moves arithmetic freely, so `work` must do its own behind a function pointer.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn held<T>(work: impl FnOnce() -> T) -> T {
    /// Room for the `fenv_t` of any architecture.
    type Environment = [u64; 8];

    unsafe extern "C" {
        fn feholdexcept(saved: *mut Environment) -> std::ffi::c_int;
        fn fesetenv(saved: *const Environment) -> std::ffi::c_int;
    }

    let mut before = Environment::default();
    // SAFETY: `before` has room for the environment.
    unsafe { feholdexcept(&mut before) };
    let result = work();
    // SAFETY: `before` holds the environment that this thread had.
    unsafe { fesetenv(&before) };
    result
}
