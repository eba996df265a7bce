//! OpenMP binds the program's main thread to one core, though the process may use all its places.

use std::ffi::{CStr, c_int};
use std::mem::transmute;

use libc::{RTLD_DEFAULT, RTLD_LAZY, RTLD_NOLOAD, c_void, dlopen, dlsym};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// A function of the OpenMP runtime that the process has loaded, globally or not.
fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the names end with a NUL, and no library is loaded that was not there.
    unsafe {
        let loaded = [c"libgomp.so.1", c"libomp.so", c"libiomp5.so"]
            .map(|library| dlopen(library.as_ptr(), RTLD_LAZY | RTLD_NOLOAD));
        let libraries =
            [RTLD_DEFAULT].into_iter().chain(loaded.into_iter().filter(|it| !it.is_null()));
        libraries.map(|library| dlsym(library, name.as_ptr())).find(|it| !it.is_null())
    }
}

/// Adds the cores of OpenMP's places, if it binds threads.
fn with_places(mut cores: CpuSet) -> Option<CpuSet> {
    ["OMP_PROC_BIND", "OMP_PLACES"].into_iter().find_map(std::env::var_os)?;
    type Places = unsafe extern "C" fn() -> c_int;
    type Count = unsafe extern "C" fn(c_int) -> c_int;
    type Ids = unsafe extern "C" fn(c_int, *mut c_int);
    // SAFETY: OpenMP 4.5 gives the functions these types, and each list has the length that it names.
    unsafe {
        let places = transmute::<*mut c_void, Places>(symbol(c"omp_get_num_places")?);
        let count = transmute::<*mut c_void, Count>(symbol(c"omp_get_place_num_procs")?);
        let list = transmute::<*mut c_void, Ids>(symbol(c"omp_get_place_proc_ids")?);
        for place in 0..places() {
            let mut ids = vec![0; count(place).try_into().ok()?];
            list(place, ids.as_mut_ptr());
            let ids = ids.into_iter().map(|id| id as usize);
            ids.filter(|&id| id < CpuSet::MAX_CPU).for_each(|id| cores.set(id));
        }
    }
    Some(cores)
}

/// Does `work` with all cores of the process allowed. A thread that it starts keeps those.
pub fn unbound<T>(work: impl FnOnce() -> T) -> T {
    let own = sched_getaffinity(None).ok();
    let Some((own, all)) = own.zip(own.and_then(with_places)) else { return work() };
    let _ = sched_setaffinity(None, &all);
    let result = work();
    let _ = sched_setaffinity(None, &own);
    result
}
