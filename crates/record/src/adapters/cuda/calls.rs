//! The calls of CUDA's runtime and driver, of which CUPTI tells us as they begin and end.

use super::cupti::{Context, Cupti, Subscriber, text};
use super::{SESSION, counters, flusher};
use crate::arch::{Call, Returned};
use crate::core::held::Held;
use crate::core::named::{Fields, Named};
use crate::core::open_calls::ends;
use crate::core::process;
use parlens_channel::calls::Name;
use parlens_model::Class;
use parlens_model::gpu::Field::{self, Event, Size, Stream};
use std::ffi::c_char;
use std::sync::OnceLock;

const DRIVER: u32 = 1;
const RUNTIME: u32 = 2;
/// More than either has functions.
const IDS: u32 = 2048;
const NOT_READY: u32 = 600;

/// Parts of the names of calls that only ask or set something. Libraries make several for each
/// launch, and hearing of one takes longer than the call.
const QUICK: [&str; 10] = [
    "Get",
    "Peek",
    "IsCapturing",
    "Occupancy",
    "Attribute",
    "ExchangeStreamCaptureMode",
    "SetCurrent",
    "PushCurrent",
    "PopCurrent",
    "ElapsedTime",
];

/// The leading arguments that are recorded, by a call's name after `cuda` or `cu`.
const ARGUMENTS: [(&str, &[Option<Field>]); 6] = [
    ("StreamSynchronize StreamQuery", &[Some(Stream)]),
    ("EventSynchronize EventQuery EventDestroy", &[Some(Event)]),
    ("EventRecord EventRecordWithFlags", &[Some(Event), Some(Stream)]),
    ("StreamWaitEvent", &[Some(Stream), Some(Event)]),
    ("GraphLaunch", &[None, Some(Stream)]),
    (
        "Malloc MallocAsync MallocManaged MallocHost HostAlloc HostRegister MemAlloc MemAllocAsync \
         MemAllocManaged MemAllocHost MemHostAlloc MemHostRegister MemCreate",
        &[None, Some(Size)],
    ),
];

#[repr(C)]
pub struct CallData {
    is_exit: u32,
    _name: *const c_char,
    arguments: *const u64,
    result: *const u32,
    pub kernel: *const c_char,
    pub context: Context,
    _context_number: u32,
    _own_word: *mut u64,
    pub correlation: u32,
}

pub struct Function {
    name: Name,
    pub text: &'static str,
    /// The name after `cuda` or `cu`.
    pub stem: &'static str,
    arguments: &'static [Option<Field>],
    launches: bool,
    pub ends_context: bool,
    is_poll: bool,
    returns_status: bool,
    /// The stream 0 that it is given is its thread's own.
    has_own_default_stream: bool,
}

/// By domain and CUPTI's number.
static FUNCTIONS: OnceLock<[Vec<Option<Function>>; 2]> = OnceLock::new();

impl Function {
    /// CUPTI's name has the versions of the interface at its end, as in `cuMemcpyHtoD_v2_ptds`.
    fn of(full: &'static str) -> Self {
        // The compiler's launch is `__cudaLaunchKernel`.
        let text = full.trim_start_matches('_').split('_').next().unwrap_or(full);
        let stem = text.strip_prefix("cuda").or(text.strip_prefix("cu")).unwrap_or(text);
        let listed = ARGUMENTS.iter().find(|(names, _)| names.split(' ').any(|name| name == stem));
        Self {
            name: Name::of(Class::GpuCall, text.as_bytes()),
            text,
            stem,
            arguments: listed.map_or(&[], |&(_, arguments)| arguments),
            launches: ["Launch", "Memcpy", "Memset"].iter().any(|word| stem.starts_with(word))
                || stem == "GraphLaunch",
            returns_status: !["GetError", "CreateChannelDesc"]
                .iter()
                .any(|word| stem.starts_with(word)),
            ends_context: ["CtxDestroy", "DevicePrimaryCtxReset", "DeviceReset"].contains(&stem),
            is_poll: stem.ends_with("Query"),
            has_own_default_stream: full.contains("_pts"),
        }
    }
}

pub fn enable(cupti: &Cupti, subscriber: Subscriber) {
    let every_call = process::current().is_some_and(|process| process.settings.every_call);
    let function = |domain, id| {
        let mut name = std::ptr::null();
        // SAFETY: CUPTI leaves the pointer, or points it to a string that it keeps.
        let name = unsafe {
            (cupti.callback_name)(domain, id, &mut name);
            str::from_utf8(text(name)).ok()?
        };
        let is_quick = QUICK.iter().any(|word| name.contains(word));
        // The other names are those of the compiler's own calls, which register kernels.
        let is_public = name.starts_with("cu") || name.starts_with("__cudaLaunch");
        (is_public && (every_call || !is_quick)).then(|| Function::of(name))
    };
    let domains = [DRIVER, RUNTIME];
    let all = FUNCTIONS
        .get_or_init(|| domains.map(|domain| (0..IDS).map(|id| function(domain, id)).collect()));
    for (domain, functions) in domains.into_iter().zip(all) {
        for (id, _) in (0..).zip(functions).filter(|(_, function)| function.is_some()) {
            // SAFETY: a handle of CUPTI's own.
            unsafe { (cupti.enable_callback)(1, subscriber, domain, id) };
        }
    }
}

callback!(pub on_call, 0, handle);

extern "C-unwind" fn handle(call: Call, _: u32) -> Returned {
    let (domain, id) = (call.argument(1) as u32, call.argument(2) as u32);
    let functions = FUNCTIONS.get().and_then(|all| all.get(domain.wrapping_sub(DRIVER) as usize));
    let (Some(Some(function)), Some((cupti, _))) =
        (functions.and_then(|functions| functions.get(id as usize)), SESSION.get())
    else {
        return Returned::default();
    };
    // SAFETY: what CUPTI passes in these two domains.
    let data = unsafe { &*(call.argument(3) as *const CallData) };
    let (&Function { name, text, .. }, serial) = (function, data.correlation.into());
    if data.is_exit == 0 {
        if let Some(mut thread) = Held::current() {
            let named = Named { name, text: text.as_bytes(), serial, end: ends::WHILE_REPORTED };
            thread.enter_named(&named, call.caller(), function.is_poll);
            if function.launches {
                thread.note_launch(data.correlation);
            }
        }
        if function.ends_context {
            flusher::flush(false);
        }
        counters::before(cupti, function, data);
    } else {
        counters::after(cupti, function, data);
        if let Some(mut thread) = Held::existing() {
            // SAFETY: CUPTI's data for this function, which has returned.
            thread.leave_named(name, serial, || unsafe { outcome(cupti, function, data) });
        }
    }
    Returned::default()
}

/// `None` for a poll that found nothing. A call's handles are looked at only once it has accepted them.
unsafe fn outcome(cupti: &Cupti, function: &Function, data: &CallData) -> Option<Fields> {
    let mut fields = Fields::default();
    // SAFETY: the caller's promise.
    unsafe {
        match data.result.as_ref().filter(|_| function.returns_status) {
            Some(&NOT_READY) if function.is_poll => return None,
            Some(&error @ 1..) => fields.add(Field::Error, error.into()),
            _ => {
                for (position, field) in function.arguments.iter().enumerate() {
                    let Some(field) = *field else { continue };
                    let (value, mut number) = (*data.arguments.add(position), 0);
                    let is_own = function.has_own_default_stream.into();
                    if field != Stream {
                        fields.add(field, value);
                    } else if (cupti.stream_number)(data.context, value, is_own, &mut number) == 0 {
                        fields.add(Stream, number.into());
                    }
                }
            }
        }
    }
    Some(fields)
}
