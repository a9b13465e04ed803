//! Starts and ends: of the process, its threads and its libraries.

use crate::arch::stack_pointer;
use crate::core::held::{self, Held};
use crate::core::next::{DLCLOSE, Next};
use crate::core::{process, unwind};
use parlens_channel::calls::Callee;
use parlens_channel::page::Leaving;
use parlens_channel::shared;
use parlens_model::gpu::is_gpu_runtime;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    // A forked child of a threaded program may call these, and must not need the loader then.
    for (next, _) in &DEPARTURES {
        next.address();
    }
    super::blocking::look_up_all();
    super::signals::look_up_all();
    super::mpi::on_load();
    if Held::current().is_some() {
        // SAFETY: the program's `main` has not begun.
        unsafe { super::injection::announce() };
    }
}

extern "C" fn on_exit() {
    super::nvtx::end_all();
    process::leave(Leaving::Exit, stack_pointer());
}

macro_rules! departures {
    ($($position:literal $name:ident $text:literal $way:ident,)*) => {
        static DEPARTURES: [(Next, Leaving); [$($position),*].len()] =
            [$((Next::new($text), Leaving::$way)),*];
        $(detour!($name, $position, before_departure);)*
    };
}

// Every way to end a program on purpose without running destructors.
departures! {
    0 _exit c"_exit" Exit,
    1 _Exit c"_Exit" Exit,
    2 quick_exit c"quick_exit" Exit,
    3 daemon c"daemon" Exec,
    4 execve c"execve" Exec,
    5 execv c"execv" Exec,
    6 execvp c"execvp" Exec,
    7 execvpe c"execvpe" Exec,
    8 fexecve c"fexecve" Exec,
    9 execl c"execl" Exec,
    10 execle c"execle" Exec,
    11 execlp c"execlp" Exec,
}

extern "C" fn before_departure(position: u32) -> usize {
    let (next, way) = &DEPARTURES[position as usize];
    super::cuda::flush(*way == Leaving::Exit);
    process::leave(*way, stack_pointer());
    next.address()
}

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// On the creator's stack: a `free` in the new thread would reserve it a 64 MB arena.
struct Launch {
    routine: Routine,
    argument: *mut c_void,
    /// `None` for a thread that is not to be recorded.
    stack_bytes: Option<usize>,
    inherits_blocked_signal: bool,
    has_begun: AtomicU32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    type Create = unsafe extern "C" fn(
        *mut libc::pthread_t,
        *const libc::pthread_attr_t,
        Routine,
        *mut c_void,
    ) -> c_int;
    static NEXT: Next = Next::new(c"pthread_create");
    // The threads of an MPI library or a GPU's runtime, and theirs in turn, are not the program's work.
    let (is_recorded, inherits_blocked_signal) =
        Held::current().map_or((false, false), |mut parent| {
            let call = parent.enclosing_call(stack_pointer());
            let is_librarys = call.is_some_and(|call| !matches!(call, Callee::Blocking(_)))
                || is_gpu_runtime(&parent.module_name(routine as usize as u64));
            (!is_librarys, parent.sampler.program_blocks_signal)
        });
    // SAFETY: the program's own arguments. `launch` stays until the new thread has finished with it.
    unsafe {
        if process::current().is_none() {
            return NEXT.function::<Create>()(id, attributes, routine, argument);
        }
        let stack_bytes = is_recorded.then(|| stack_bytes(attributes));
        let launch =
            Launch { routine, argument, stack_bytes, inherits_blocked_signal, has_begun: 0.into() };
        let error = NEXT.function::<Create>()(
            id,
            attributes,
            run_thread,
            (&raw const launch).cast_mut().cast(),
        );
        // The new thread holds descriptors for a moment, which its creator may be about to `dup2` over.
        while error == 0 && launch.has_begun.load(Acquire) == 0 {
            shared::wait(&launch.has_begun, 0, Duration::from_secs(1));
        }
        error
    }
}

unsafe fn stack_bytes(attributes: *const libc::pthread_attr_t) -> usize {
    let mut bytes = 0;
    // SAFETY: null or valid, by the caller's promise. Unset attributes are zeros, and give the default.
    unsafe {
        let unset = std::mem::zeroed();
        libc::pthread_attr_getstacksize(attributes.as_ref().unwrap_or(&unset), &mut bytes);
    }
    bytes
}

unsafe extern "C-unwind" fn run_thread(launch: *mut c_void) -> *mut c_void {
    /// The C library keeps a thread's descriptor, which is smaller than this, at the top of its stack.
    const DESCRIPTOR_BYTES: u64 = 4096;
    held::ignore_current();
    // SAFETY: `pthread_create` keeps it until `has_begun` is set. Waking a word that has gone is harmless.
    unsafe {
        let launch = &*launch.cast::<Launch>();
        let (routine, argument, top) = (launch.routine, launch.argument, libc::pthread_self());
        let stack = launch.stack_bytes.map(|bytes| top - bytes as u64 + DESCRIPTOR_BYTES..top);
        if let Some(mut thread) = stack.and_then(|stack| held::begin(Some(stack))) {
            thread.sampler.program_blocks_signal |= launch.inherits_blocked_signal;
        }
        launch.has_begun.store(1, Release);
        shared::wake(&launch.has_begun);
        routine(argument)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(library: *mut c_void) -> c_int {
    // SAFETY: the program's own argument.
    let result =
        unsafe { DLCLOSE.function::<unsafe extern "C-unwind" fn(*mut c_void) -> c_int>()(library) };
    unwind::note_unload();
    result
}
