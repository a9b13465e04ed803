//! NVTX's extension for structured data, through which NCCL gives its calls' arguments.

use super::{Attributes, Form, NCCL, domain, ranges, text};
use crate::arch::{Call, Returned};
use crate::core::named::Fields;
use crate::core::notebook::PerProcess;
use parlens_model::gpu::Field;
use rustc_hash::FxHashMap;
use std::ffi::c_int;

const MODULE: u16 = 2;
/// As an attribute's type of payload, it points to a `Payload`.
const STRUCTURED: u32 = 0xdfbd_0009;
const FIRST_DYNAMIC_ID: u64 = 1 << 32;
const HAS_ID: u64 = 1 << 8;

/// The entries of NCCL's schemas that are recorded, with their sizes.
const WANTED: [(&[u8], Field, usize); 4] = [
    (b"NCCL communicator ID", Field::Communicator, 8),
    (b"Message size [bytes]", Field::Bytes, 8),
    (b"Root", Field::Root, 4),
    (b"Peer rank", Field::Peer, 4),
];

#[repr(C)]
struct Extension {
    _header: [u16; 2],
    module: u16,
    _compatibility: u16,
    segments: usize,
    first: *const Segment,
}

#[repr(C)]
struct Segment {
    _id: usize,
    len: usize,
    slots: *mut usize,
}

#[repr(C)]
struct Schema {
    present: u64,
    _about: [u64; 3],
    entries: *const SchemaEntry,
    len: usize,
    _layout: [usize; 2],
    id: u64,
}

#[repr(C)]
struct SchemaEntry {
    _type: [u64; 2],
    name: u64,
    _about: [u64; 2],
    offset: usize,
    _more: [u64; 2],
}

#[repr(C)]
struct Payload {
    schema: u64,
    len: usize,
    data: *const u8,
}

/// The wanted fields of a schema, each with its offset and size.
type Layout = Vec<(Field, usize, usize)>;

static SCHEMAS: PerProcess<FxHashMap<u64, Layout>> = PerProcess::new();

callback!(push, 0, handle);
callback!(pop, 1, handle);

/// A range that was pushed in the plain way may be popped with a payload, and the other way round.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    let functions = [(0, register as *const ()), (3, push as *const ()), (4, pop as *const ())];
    if extension.module == MODULE && extension.segments > 0 {
        // SAFETY: NVTX's own table.
        let slots = unsafe {
            std::slice::from_raw_parts_mut((*extension.first).slots, (*extension.first).len)
        };
        for (id, function) in functions {
            slots.get_mut(id).into_iter().for_each(|slot| *slot = function as usize);
        }
    }
    1
}

extern "C-unwind" fn handle(call: Call, is_pop: u32) -> Returned {
    // SAFETY: both take a domain first.
    let domain = unsafe { domain(call.argument(0)) };
    let word = match is_pop {
        0 => ranges::push(domain, b"", Fields::default(), call.caller()),
        _ => ranges::pop(domain),
    };
    Returned { word, ..Returned::default() }
}

unsafe extern "C" fn register(owner: u64, schema: Option<&Schema>) -> u64 {
    let Some(schema) = schema else { return 0 };
    let has_id = schema.present & HAS_ID != 0;
    // SAFETY: NCCL's schemas list their entries, each with its name and offset.
    unsafe {
        if has_id
            && domain(owner) == NCCL
            && let Some(mut schemas) = SCHEMAS.lock()
        {
            let entries = (0..schema.len).map(|position| &*schema.entries.add(position));
            let wanted = entries.filter_map(|entry| {
                let name = text(Form::Narrow, entry.name);
                let &(_, field, size) = WANTED.iter().find(|(wanted, ..)| **wanted == *name)?;
                Some((field, entry.offset, size))
            });
            schemas.insert(schema.id, wanted.collect());
        }
    }
    if has_id { schema.id } else { FIRST_DYNAMIC_ID }
}

/// # Safety
/// The attributes must be those of one of NCCL's ranges.
pub unsafe fn of(attributes: &Attributes) -> Fields {
    let mut fields = Fields::default();
    // SAFETY: the caller's promise.
    unsafe {
        if attributes.payload_type == STRUCTURED
            && let Some(payload) = (attributes.payload as *const Payload).as_ref()
            && !payload.data.is_null()
            && let Some(schemas) = SCHEMAS.lock()
        {
            let data = std::slice::from_raw_parts(payload.data, payload.len);
            for &(field, offset, size) in schemas.get(&payload.schema).into_iter().flatten() {
                if let Some(bytes) = data.get(offset..offset.saturating_add(size)) {
                    fields.add(
                        field,
                        bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
                    );
                }
            }
        }
    }
    fields
}
