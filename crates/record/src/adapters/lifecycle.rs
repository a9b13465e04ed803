//! Starts and ends: of the process, its threads and its libraries.

use crate::core::next::{DLCLOSE, Next};
use crate::core::thread::{self, Held};
use crate::core::{process, unwind};
use parlens_channel::page::Leaving;
use std::ffi::{c_int, c_void};
use std::ops::Range;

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
    Held::current();
}

extern "C" fn on_exit() {
    process::leave(Leaving::Exit, stack_pointer());
}

#[inline(always)]
fn stack_pointer() -> u64 {
    let here = std::hint::black_box(0u8);
    &raw const here as u64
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
    process::leave(*way, stack_pointer());
    next.address()
}

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

struct Launch {
    routine: Routine,
    argument: *mut c_void,
    is_recorded: bool,
    inherits_blocked_signal: bool,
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
    // An MPI library's own threads, and theirs in turn, are not the program's work.
    let (is_recorded, inherits_blocked_signal) = match Held::current() {
        Some(mut parent) => {
            (!parent.is_inside_mpi(stack_pointer()), parent.sampler.program_blocks_signal)
        }
        None => (!thread::is_unavailable(), false),
    };
    let launch =
        Box::into_raw(Box::new(Launch { routine, argument, is_recorded, inherits_blocked_signal }));
    // SAFETY: the program's own arguments. The box goes to the new thread, if there is one.
    unsafe {
        let error = NEXT.function::<Create>()(id, attributes, run_thread, launch.cast());
        if error != 0 {
            drop(Box::from_raw(launch));
        }
        error
    }
}

unsafe extern "C-unwind" fn run_thread(launch: *mut c_void) -> *mut c_void {
    // Freeing the box may run an instrumented allocator, which would adopt the thread too early.
    thread::ignore_current();
    // SAFETY: `pthread_create` made it for this thread.
    let launch = *unsafe { Box::from_raw(launch.cast::<Launch>()) };
    if launch.is_recorded
        && let Some(mut thread) = thread::begin(own_stack())
    {
        thread.sampler.program_blocks_signal |= launch.inherits_blocked_signal;
    }
    // SAFETY: the program's own routine and argument.
    unsafe { (launch.routine)(launch.argument) }
}

fn own_stack() -> Option<Range<u64>> {
    let (mut start, mut len) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only once the C library has filled them in.
    unsafe {
        let mut attributes = std::mem::zeroed();
        (libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0).then_some(())?;
        libc::pthread_attr_getstack(&attributes, &mut start, &mut len);
        libc::pthread_attr_destroy(&mut attributes);
    }
    Some(start as u64..start as u64 + len as u64)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(library: *mut c_void) -> c_int {
    // SAFETY: the program's own argument.
    let result =
        unsafe { DLCLOSE.function::<unsafe extern "C-unwind" fn(*mut c_void) -> c_int>()(library) };
    unwind::note_unload();
    result
}
