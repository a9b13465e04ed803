//! Passes on the kernels and copies that CUPTI reports, a buffer at a time.
//!
//! Each release of CUDA adds fields at the end of a record. These are the beginnings, which all share.

use super::cupti::{Context, Cupti, text};
use super::{SESSION, counters, devices};
use crate::core::notebook::{self, Notebook};
use crate::core::process;
use parlens_channel::clock::nanoseconds;
use parlens_channel::notes::{Note, Track};
use parlens_model::Class;
use parlens_model::gpu::Field;
use rustix::time::ClockId;
use std::ffi::c_char;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A buffer that holds unfinished work is handed over only once it is full, so it is small.
const BUFFER_BYTES: usize = 128 * 1024;

const COPY: u32 = 1;
const FILL: u32 = 2;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
const KINDS: [u32; 4] = [COPY, FILL, PEER_COPY, KERNEL];

#[repr(C)]
struct Kernel {
    kind: u32,
    _cache: [u8; 2],
    registers: u16,
    _partitioning: [u32; 2],
    start: u64,
    end: u64,
    _completed: u64,
    device: u32,
    _context: u32,
    stream: u32,
    grid: [u32; 3],
    block: [u32; 3],
    static_shared: u32,
    dynamic_shared: u32,
    local: u32,
    _all_local: u32,
    correlation: u32,
    _grid_id: i64,
    name: *const c_char,
    _others: [u64; 5],
    _shared_limit: u32,
    graph: u32,
}

/// A copy, or a fill, whose four bytes after its kind are its value instead.
#[repr(C)]
struct Transfer {
    kind: u32,
    direction: u8,
    from: u8,
    to: u8,
    _flags: u8,
    bytes: u64,
    start: u64,
    end: u64,
    device: u32,
    _context: u32,
    stream: u32,
    correlation: u32,
}

/// Names its two devices where the others have their correlation.
#[repr(C)]
struct PeerCopy {
    transfer: Transfer,
    _ends: [u32; 3],
    correlation: u32,
}

/// The error is a sentence for the report.
pub fn enable(cupti: &Cupti) -> Result<(), String> {
    // SAFETY: the callbacks live as long as the process.
    let enabled = unsafe {
        cupti
            .check((cupti.register_clock)(now))
            .and_then(|()| cupti.check((cupti.register_buffers)(requested, completed)))
            .and_then(|()| {
                KINDS.iter().try_for_each(|&kind| cupti.check((cupti.enable_activity)(kind)))
            })
    };
    enabled.map_err(|error| format!("Kernels and copies are not recorded: CUPTI answers {error}."))
}

pub fn disable(cupti: &Cupti) {
    for kind in KINDS {
        // SAFETY: always allowed.
        unsafe { (cupti.disable_activity)(kind) };
    }
}

static HAS_NEW_CLIENT: AtomicBool = AtomicBool::new(false);

/// Comes after our last flush, in which CUPTI still reads the clock.
pub fn give_up_clock() {
    HAS_NEW_CLIENT.store(true, Relaxed);
}

/// CUPTI fits the GPU's times to this clock. A client after us expects the time of day.
extern "C" fn now() -> u64 {
    match process::current().filter(|_| !HAS_NEW_CLIENT.load(Relaxed)) {
        Some(process) => process.clock.ticks(),
        None => nanoseconds(ClockId::Realtime),
    }
}

unsafe extern "C" fn requested(buffer: &mut *mut u8, bytes: &mut usize, most_records: &mut usize) {
    // SAFETY: always allowed. Given no buffer, CUPTI counts the records as dropped.
    *buffer = unsafe { libc::malloc(BUFFER_BYTES) }.cast();
    (*bytes, *most_records) = (if buffer.is_null() { 0 } else { BUFFER_BYTES }, 0);
}

unsafe extern "C" fn completed(_: Context, _: u32, buffer: *mut u8, _: usize, used: usize) {
    if let Some((cupti, _)) = SESSION.get() {
        notebook::write(|notebook| {
            let (mut record, mut fields) = (std::ptr::null(), Vec::new());
            // SAFETY: CUPTI's own buffer and records, each as long as its kind says.
            unsafe {
                while used > 0 && (cupti.next_record)(buffer, used, &mut record) == 0 {
                    pass_on(notebook, record, &mut fields);
                }
            }
        });
    }
    // SAFETY: from `requested`, and CUPTI has finished with it.
    unsafe { libc::free(buffer.cast()) };
}

pub fn count_dropped(cupti: &Cupti) {
    let mut dropped = 0;
    // SAFETY: the queue of no context is the one that all records go through.
    if unsafe { (cupti.dropped_records)(0, 0, &mut dropped) } == 0 && dropped > 0 {
        notebook::write(|notebook| notebook.add(&Note::Lost(dropped as u64)));
    }
}

unsafe fn pass_on(notebook: &mut Notebook, record: *const u8, fields: &mut Vec<u8>) {
    fields.clear();
    let mut add = |field: Field, value: u64| field.push(value, fields);
    // SAFETY: the caller's promise. Records are aligned to 8 bytes, and CUPTI keeps their names.
    let (name, ticks, device, stream, launch) = unsafe {
        match *record.cast::<u32>() {
            KERNEL => {
                let kernel = &*record.cast::<Kernel>();
                use Field::{BlockX, BlockY, BlockZ, GridX, GridY, GridZ};
                let shape = kernel.grid.iter().chain(&kernel.block);
                let axes = [GridX, GridY, GridZ, BlockX, BlockY, BlockZ].into_iter().zip(shape);
                axes.for_each(|(field, &length)| add(field, length.into()));
                add(Field::Registers, kernel.registers.into());
                add(
                    Field::SharedBytes,
                    u64::from(kernel.static_shared) + u64::from(kernel.dynamic_shared),
                );
                add(Field::LocalBytes, kernel.local.into());
                if kernel.graph != 0 {
                    add(Field::Graph, kernel.graph.into());
                }
                let name = notebook.name(Class::Kernel, text(kernel.name));
                (name, (kernel.start, kernel.end), kernel.device, kernel.stream, kernel.correlation)
            }
            kind @ (COPY | FILL | PEER_COPY) => {
                let copy = &*record.cast::<Transfer>();
                add(Field::Bytes, copy.bytes);
                let launch = match kind {
                    PEER_COPY => (*record.cast::<PeerCopy>()).correlation,
                    _ => copy.correlation,
                };
                let name = notebook.name(Class::Copy, copy.name().as_bytes());
                (name, (copy.start, copy.end), copy.device, copy.stream, launch)
            }
            _ => return,
        }
    };
    if name.class() == Class::Kernel && counters::was_counted(launch) {
        return;
    }
    if ticks.0 == 0 || ticks.1 < ticks.0 {
        return notebook.add(&Note::Warning(
            "GPU work that had not finished when recording ended is left out.",
        ));
    }
    devices::note(device);
    Field::Stream.push(stream.into(), fields);
    let track = Track::Stream { device, number: stream };
    notebook.add(&Note::Work { name, track, ticks, launch: Some(launch), fields });
}

impl Transfer {
    fn name(&self) -> &'static str {
        const PAGEABLE: u8 = 1;
        match (self.kind, self.direction) {
            (FILL, _) => "[fill]",
            (_, 1 | 3) if self.from == PAGEABLE => "[copy to GPU, pageable]",
            (_, 1 | 3) => "[copy to GPU]",
            (_, 2 | 4) if self.to == PAGEABLE => "[copy from GPU, pageable]",
            (_, 2 | 4) => "[copy from GPU]",
            (_, 5..=8) => "[copy within GPU]",
            (_, 9) => "[copy within host]",
            (_, 10) => "[copy between GPUs]",
            _ => "[copy]",
        }
    }
}
