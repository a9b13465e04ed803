//! MPI, without its headers. Every argument is forwarded as a word, and read by the table.
//!
//! Each function is exported under its `MPI_`, `PMPI_` and Fortran names, because the bindings of
//! different libraries reach C by different ones. The outermost entry records; the rest pass through.

mod abi;
mod cache;
mod encode;
mod entries;
mod fortran;
mod keys;
mod lengths;
mod objects;
mod plan;
mod statuses;
mod tracking;
mod weak_references;

use crate::arch::{Call, Returned};
use crate::core::held::Held;
use crate::core::process;
use crate::core::thread::Thread;
use abi::Abi;
use cache::Cache;
use encode::Encoder;
use entries::SYMBOLS;
use fortran::Binding;
use lengths::Arguments;
use parlens_channel::calls::Callee;
use parlens_channel::page::Leaving;
use parlens_channel::ring::{action, kind};
use parlens_mpi::{Role, Traffic};
use plan::{Fixed, Plan, Planned, Symbol};
use statuses::Statuses;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// All zeros is the initial state.
pub struct ThreadState {
    binding: Binding,
    /// The function that the innermost recorded call was passed on to.
    target: usize,
    cache: Cache,
    #[expect(
        clippy::box_collection,
        reason = "zeros are a valid `Option<Box>`, and no valid `Vec`"
    )]
    encoded: Option<Box<Vec<u8>>>,
    /// Return addresses of nested calls, and whether each is the program's own.
    nested_callers: [(u64, bool); 64],
}

static IS_LOADED: AtomicBool = AtomicBool::new(false);

pub fn on_load() {
    weak_references::restore();
    IS_LOADED.store(true, Relaxed);
}

extern "C-unwind" fn from_c(call: Call, symbol: u32) -> Returned {
    let symbol = &SYMBOLS[symbol as usize];
    let plan = symbol.plan();
    // One of these is the first MPI call of any library that has just been loaded.
    if matches!(plan.role, Role::Init | Role::Initialized) {
        weak_references::restore();
    }
    // Open MPI's C++ bindings ask this as they are loaded, which is no call of the program's.
    if plan.role == Role::Initialized && !IS_LOADED.load(Relaxed) {
        return pass_through(call, symbol, plan.params.len());
    }
    intercept(call, symbol, plan)
}

extern "C-unwind" fn from_c_hot<const FUNCTION: usize>(call: Call, symbol: u32) -> Returned {
    intercept(call, &SYMBOLS[symbol as usize], Fixed::<FUNCTION>)
}

#[inline(always)]
fn intercept(call: Call, symbol: &Symbol, planned: impl Planned) -> Returned {
    let plan = planned.get();
    let target = symbol.next.address();
    let Some((abi, mut thread)) =
        Abi::current(target).and_then(|abi| Some((abi, Held::current()?)))
    else {
        return pass_through(call, symbol, plan.params.len());
    };
    let arguments = Arguments { abi, planned, call };
    let mut programs_call = call;
    if !thread.open.is_empty() || thread.adapters.mpi.binding.is_open() {
        match whose_call(&mut thread, symbol, call) {
            Whose::Program(outer) => programs_call = outer,
            whose => {
                drop(thread);
                return unrecorded(arguments.general(), symbol, whose);
            }
        }
    }

    let (callee, caller) = (Callee::Mpi(plan.function), programs_call.caller());
    let mut statuses = Statuses::new();
    statuses.replace_ignored(arguments);
    let site = thread.open_call(callee, caller);
    thread.adapters.mpi.target = target;
    let enter = match thread.memo.action(keys::of_inputs(arguments, site)) {
        Ok(known) => known,
        Err(new) => define(&mut thread, arguments.general(), new, site, None),
    };
    let prepared =
        if plan.role == Role::Prepare { prepared_traffic(&thread, plan) } else { Traffic::Nothing };
    let may_fold = matches!(plan.role, Role::Poll | Role::Clock) && !thread.every_call;
    thread.write_enter(if may_fold { kind::POLL } else { kind::EVENT }, enter);
    let freed =
        if plan.role == Role::Frees { tracking::Freed::by(arguments.general()) } else { None };
    drop(thread);
    if plan.role == Role::Abort {
        // Some launchers answer it with SIGKILL, and the process never gets to exit.
        process::leave(Leaving::Abort, caller.sp - 1);
    }

    // SAFETY: the table gives the number of arguments.
    let returned = unsafe { call.forward(target, plan.params.len()) };

    let Some(mut thread) = Held::existing() else { return returned };
    let Some(delta) = thread.close_call(callee, caller.sp) else { return returned };
    let succeeded = plan.succeeded(returned);
    if may_fold && plan.is_idle(call, returned) {
        thread.writer.event(action::LEAVE_IDLE, delta);
        return returned;
    }
    if succeeded && let Some(freed) = freed {
        freed.forget();
    }
    if plan.tracks && succeeded {
        tracking::after_success(arguments.general());
    }
    if plan.role == Role::Prepare && succeeded {
        tracking::after_prepare(arguments.general(), prepared);
    }
    let may_repeat = succeeded && plan.role != Role::Clock;
    let remembered = if may_repeat {
        thread.memo.action(keys::of_outputs(arguments))
    } else {
        Err(action::ONCE)
    };
    let leave = match remembered {
        Ok(known) => known,
        Err(new) => define(&mut thread, arguments.general(), new, action::LEAVE, Some(returned)),
    };
    thread.writer.event(leave, delta);
    returned
}

/// Records the inputs, or the outputs if the call has `returned`, and returns `action`, which now
/// stands for `plain` with them.
#[inline(never)]
fn define(
    thread: &mut Thread,
    arguments: Arguments,
    action: u32,
    plain: u32,
    returned: Option<Returned>,
) -> u32 {
    const KEPT_BYTES: usize = 256 * 1024;
    let ThreadState { cache, encoded, .. } = &mut thread.adapters.mpi;
    if encoded.as_ref().is_some_and(|bytes| bytes.capacity() > KEPT_BYTES) {
        *encoded = None;
    }
    let bytes = encoded.get_or_insert_default();
    bytes.clear();
    let mut encoder = Encoder { arguments, cache, bytes };
    match returned {
        None => encoder.inputs(),
        Some(returned) => encoder.outputs(returned),
    }
    thread.writer.define(action, plain, bytes);
    action
}

/// What each start will move of the persistent request whose inputs have just been encoded.
#[cold]
fn prepared_traffic(thread: &Thread, plan: &Plan) -> Traffic {
    let inputs = thread.adapters.mpi.encoded.as_deref().map_or(&[][..], Vec::as_slice);
    parlens_mpi::functions()[usize::from(plan.function)].traffic(inputs, &mut Vec::new())
}

enum Whose {
    /// The program's own. The call that it made is this one, or that of a Fortran binding.
    Program(Call),
    /// A Fortran binding's, on its way to the call that the program made.
    Binding,
    Library,
}

#[inline(never)]
fn whose_call(thread: &mut Thread, symbol: &Symbol, call: Call) -> Whose {
    let caller = call.caller();
    let is_inside_mpi = thread.is_inside_mpi(caller.sp);
    if let Some(whose) = fortran::claim(thread, symbol.plan(), caller.sp) {
        return whose;
    }
    let is_hidden = is_inside_mpi && !is_callback(thread, symbol, caller.ip);
    if is_hidden || !thread.open.can_track_call() { Whose::Library } else { Whose::Program(call) }
}

/// Whether a call from inside MPI comes from the program's error handler, attribute callback or
/// reduction, and not from the library or from another tool that we passed the outer call on to.
fn is_callback(thread: &mut Thread, symbol: &Symbol, return_address: u64) -> bool {
    const LIBRARIES: [&[u8]; 6] =
        [b"libmpi", b"libpmpi", b"libmvapich", b"libopen-", b"mca_", b"libmca_"];
    if symbol.next.name.to_bytes().starts_with(b"P") {
        return false;
    }
    let slot = return_address as usize % 64;
    if thread.adapters.mpi.nested_callers[slot].0 != return_address {
        let name = thread.module_name(return_address);
        let Thread { adapters, unwinder, .. } = thread;
        let mut module_of = |address| unwinder.frame_at(address).module();
        let module = module_of(return_address);
        let is_ours = [adapters.mpi.target as u64, from_c as *const () as u64]
            .map(module_of)
            .contains(&module);
        adapters.mpi.nested_callers[slot] =
            (return_address, !is_ours && !LIBRARIES.iter().any(|prefix| name.starts_with(prefix)));
    }
    thread.adapters.mpi.nested_callers[slot].1
}

#[inline(never)]
fn unrecorded(arguments: Arguments, symbol: &Symbol, whose: Whose) -> Returned {
    let plan = arguments.plan();
    let returned = pass_through(arguments.call, symbol, plan.params.len());
    // A binding builds datatypes for array sections, and passes them to the call that is recorded.
    if matches!(whose, Whose::Binding)
        && plan.tracks
        && plan.succeeded(returned)
        && let Some(_thread) = Held::existing()
    {
        tracking::after_success(arguments);
    }
    returned
}

#[inline(never)]
fn pass_through(call: Call, symbol: &Symbol, count: usize) -> Returned {
    match symbol.next.address() {
        0 => without_mpi(call, symbol),
        // SAFETY: the table gives the number of arguments.
        target => unsafe { call.forward(target, count) },
    }
}

/// Libraries that work with or without MPI look for it with `dlsym`, and then find us. They ask
/// whether it is initialised before they use it.
#[cold]
fn without_mpi(call: Call, symbol: &Symbol) -> Returned {
    const AN_ERROR: u64 = 1;
    let name = symbol.next.name.to_bytes();
    let is_question = name.ends_with(b"_Initialized") || name.ends_with(b"_Finalized");
    if is_question {
        // SAFETY: both take a pointer to their answer.
        unsafe { *(call.argument(0) as *mut i32) = 0 };
    }
    Returned { word: if is_question { 0 } else { AN_ERROR }, float: 0.0 }
}
