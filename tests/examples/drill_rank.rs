//! A rank of a drill over the wire of the drop-in or of Python. This library takes the place of
//! the functions of libpinc that those wires call, so that the stories are written only once.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Mutex;

use pinc_core::World;
use pinc_core::comm::internal::{Functions, end_library};

static WORLD: Mutex<Option<World>> = Mutex::new(None);

/// `PINC_Wire`.
#[repr(C)]
struct Wire {
    name: *const c_char,
    rank: c_int,
    size: c_int,
    flags: c_uint,
    functions: Functions,
}

/// # Safety
/// `text` is a C string that outlives the result.
unsafe fn text<'a>(text: *const c_char) -> &'a str {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pinc_wire_connect(wire: &Wire, _: *mut c_void) -> c_int {
    let place = (wire.rank as usize, wire.size as usize);
    // SAFETY: the wire keeps the contract of `pinc/wire.h`.
    let world =
        unsafe { World::over_wire(text(wire.name), place, wire.flags != 0, wire.functions) };
    *WORLD.lock().unwrap() = Some(world.unwrap());
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pinc_wire_end(name: *const c_char, how: *const c_char) -> c_int {
    // SAFETY: both are C strings.
    unsafe { end_library(text(name), text(how)) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pinc_await_background() -> c_int {
    pinc_core::internal::await_background();
    0
}

/// Runs the rank on the wire that was connected. `finalize` ends the wire's library.
#[unsafe(no_mangle)]
unsafe extern "C" fn drill_rank(
    count: usize,
    arguments: *const *const c_char,
    finalize: extern "C" fn(),
) {
    // SAFETY: these are `count` C strings.
    let arguments = (0..count).map(|at| unsafe { text(*arguments.add(at)) }.into());
    let world = WORLD.lock().unwrap().take().unwrap();
    pinc_tests::drill::rank::over(world, &Vec::from_iter(arguments), finalize);
}
