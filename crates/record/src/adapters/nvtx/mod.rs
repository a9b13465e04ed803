//! NVTX: the ranges and marks that a program names, and NCCL's calls, which NCCL reports as ranges.
//!
//! Each library that uses NVTX has its own table of functions, and asks us to fill it.

mod payloads;
mod ranges;

pub use ranges::{ThreadState, end_all};

use crate::arch::{Call, Returned};
use crate::core::process;
use std::borrow::Cow;
use std::ffi::{CStr, c_int};

const NCCL: &[u8] = b"NCCL";
/// No name is longer, so that a buffer passed by mistake cannot fill the experiment.
const MAX_NAME_BYTES: usize = 1024;

#[repr(C)]
struct Tables {
    _size: usize,
    of_module: unsafe extern "C" fn(u32, &mut *const *mut usize, &mut u32) -> c_int,
}

#[repr(C)]
struct Attributes {
    _header: [u32; 4],
    payload_type: u32,
    _reserved: u32,
    payload: u64,
    message_type: u32,
    message: u64,
}

/// How a function is given its text, with the numbers that attributes have for them.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Narrow = 1,
    Wide,
    /// A pointer to a `Text` that we have handed out.
    Registered,
    Attributes,
}

type Text = Box<[u8]>;

#[derive(Clone, Copy)]
enum Verb {
    Mark(Form),
    Start(Form),
    End,
    Push(Form),
    Pop,
    /// Makes a handle for a text, or for a domain.
    Register(Form),
}

macro_rules! functions {
    ($($position:literal $name:ident: $module:literal $id:literal $has_domain:literal $verb:expr,)*) => {
        $(callback!($name, $position, handle);)*
        /// Each with its module, its place in that module's table, and whether a domain comes first.
        static FUNCTIONS: &[(unsafe extern "C" fn(), u32, u32, bool, Verb)] =
            &[$(($name, $module, $id, $has_domain, $verb)),*];
    };
}

functions! {
    0 mark: 1 1 false Verb::Mark(Form::Attributes),
    1 mark_narrow: 1 2 false Verb::Mark(Form::Narrow),
    2 mark_wide: 1 3 false Verb::Mark(Form::Wide),
    3 start: 1 4 false Verb::Start(Form::Attributes),
    4 start_narrow: 1 5 false Verb::Start(Form::Narrow),
    5 start_wide: 1 6 false Verb::Start(Form::Wide),
    6 end: 1 7 false Verb::End,
    7 push: 1 8 false Verb::Push(Form::Attributes),
    8 push_narrow: 1 9 false Verb::Push(Form::Narrow),
    9 push_wide: 1 10 false Verb::Push(Form::Wide),
    10 pop: 1 11 false Verb::Pop,
    11 domain_mark: 5 1 true Verb::Mark(Form::Attributes),
    12 domain_start: 5 2 true Verb::Start(Form::Attributes),
    13 domain_end: 5 3 true Verb::End,
    14 domain_push: 5 4 true Verb::Push(Form::Attributes),
    15 domain_pop: 5 5 true Verb::Pop,
    16 register_narrow: 5 10 true Verb::Register(Form::Narrow),
    17 register_wide: 5 11 true Verb::Register(Form::Wide),
    18 create_domain_narrow: 5 12 false Verb::Register(Form::Narrow),
    19 create_domain_wide: 5 13 false Verb::Register(Form::Wide),
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(u32) -> *const Tables,
) -> c_int {
    const CALLBACKS: u32 = 1;
    // SAFETY: NVTX's own function and tables, which give the place of each function pointer.
    unsafe {
        let Some(tables) = process::start().and_then(|_| export(CALLBACKS).as_ref()) else {
            return 0;
        };
        for &(function, module, id, ..) in FUNCTIONS {
            let (mut table, mut len) = (std::ptr::null(), 0);
            if (tables.of_module)(module, &mut table, &mut len) != 0
                && id < len
                && let Some(slot) = (*table.add(id as usize)).as_mut()
            {
                *slot = function as usize;
            }
        }
    }
    1
}

extern "C-unwind" fn handle(call: Call, position: u32) -> Returned {
    let (.., has_domain, verb) = FUNCTIONS[position as usize];
    let argument = call.argument(has_domain.into());
    // SAFETY: the arguments that NVTX documents for this function.
    let word = unsafe {
        let domain = if has_domain { domain(call.argument(0)) } else { b"" };
        match verb {
            Verb::Mark(form) => ranges::mark(&text(form, argument), call.caller()),
            Verb::Start(form) => ranges::start(&text(form, argument)),
            Verb::End => ranges::end(argument),
            Verb::Push(form) => {
                let attributes = (argument as *const Attributes)
                    .as_ref()
                    .filter(|_| form == Form::Attributes && domain == NCCL);
                let fields =
                    attributes.map(|attributes| payloads::of(attributes)).unwrap_or_default();
                ranges::push(domain, &text(form, argument), fields, call.caller())
            }
            Verb::Pop => ranges::pop(domain),
            Verb::Register(form) => ranges::register(&text(form, argument)),
        }
    };
    Returned { word, ..Returned::default() }
}

/// The name of a domain, which is empty for the default one.
///
/// # Safety
/// `handle` must be zero, or one of ours.
unsafe fn domain(handle: u64) -> &'static [u8] {
    // SAFETY: the caller's promise.
    unsafe { (handle as *const Text).as_ref() }.map_or(b"", |text| text)
}

/// # Safety
/// `pointer` must be zero, or valid in that form.
unsafe fn text<'a>(form: Form, pointer: u64) -> Cow<'a, [u8]> {
    // SAFETY: the caller's promise.
    unsafe {
        match form {
            _ if pointer == 0 => Cow::default(),
            Form::Narrow => {
                let text = CStr::from_ptr(pointer as *const _).to_bytes();
                text[..text.len().min(MAX_NAME_BYTES)].into()
            }
            Form::Wide => {
                let codes = (0..MAX_NAME_BYTES).map(|at| *(pointer as *const u32).add(at));
                let letters = codes.take_while(|&code| code != 0).filter_map(char::from_u32);
                letters.collect::<String>().into_bytes().into()
            }
            Form::Registered => domain(pointer).into(),
            Form::Attributes => {
                let Attributes { message_type, message, .. } = *(pointer as *const Attributes);
                let mut forms = [Form::Narrow, Form::Wide, Form::Registered].into_iter();
                let form = forms.find(|&form| form as u32 == message_type);
                form.map(|form| text(form, message)).unwrap_or_default()
            }
        }
    }
}
