//! Each thread's copies of the handles that it uses, already in their recorded form.

use super::abi::{Abi, pmpi};
use super::objects::{self, Ranks, objects};
use crate::core::{slot, unnoticed};
use parlens_mpi::Kind;
use parlens_mpi::arguments::Scope;
use parlens_mpi::handles::{Handle, predefined};
use std::sync::Arc;

const SLOTS: usize = 128;
/// A handle's recorded form is always copied whole, and then cut to its length.
const ENCODED_BYTES: usize = 32;

#[repr(C, align(64))]
pub struct Entry {
    handle: u64,
    /// The version of the objects, and the kind.
    stamp: u64,
    pub encoded: [u8; ENCODED_BYTES],
    pub len: usize,
    pub ranks: Option<Arc<Ranks>>,
}

/// All zeros is empty.
pub struct Cache([Entry; SLOTS]);

impl Cache {
    #[inline(always)]
    pub fn get(&mut self, abi: &Abi, kind: Kind, handle: u64) -> &Entry {
        let entry = &mut self.0[slot::<SLOTS>(handle)];
        let stamp = u64::from(objects::version()) << 8 | kind as u64;
        if entry.handle != handle || entry.stamp != stamp {
            fill(entry, abi, kind, handle, stamp);
        }
        entry
    }
}

#[cold]
#[inline(never)]
fn fill(entry: &mut Entry, abi: &Abi, kind: Kind, handle: u64, stamp: u64) {
    unnoticed(|| {
        let position = abi.predefined(kind, handle);
        let ranks =
            kind.is_scope().then(|| objects().scopes.get(&(kind, handle)).cloned()).flatten();
        let mut bytes = Vec::with_capacity(2 * ENCODED_BYTES);
        let mut push = |field| parlens_varint::push(&mut bytes, field);
        push(position.map_or(Handle::Created(handle), Handle::Predefined).code());
        if kind == Kind::Datatype {
            let is_builtin = position.is_some_and(|position| !predefined()[position].is_null());
            let known = objects().datatype_sizes.get(&handle).copied();
            push(
                known
                    .or_else(|| is_builtin.then(|| builtin_size(handle)).flatten())
                    .map_or(0, |size| size + 1),
            );
        } else if kind.is_scope() {
            ranks
                .as_ref()
                .map_or(Scope::default(), |ranks| ranks.scope)
                .fields()
                .into_iter()
                .for_each(push);
        }
        let len = bytes.len().min(ENCODED_BYTES);
        entry.encoded[..len].copy_from_slice(&bytes[..len]);
        (entry.handle, entry.stamp, entry.len, entry.ranks) = (handle, stamp, len, ranks);
    });
}

fn builtin_size(datatype: u64) -> Option<u64> {
    let size = super::tracking::is_running().then(|| datatype_size(datatype))??;
    objects().datatype_sizes.insert(datatype, size);
    Some(size)
}

/// `datatype` must be live.
pub fn datatype_size(datatype: u64) -> Option<u64> {
    let mut size = -1i64;
    // SAFETY: a live datatype, and room for an `MPI_Count`.
    unsafe { pmpi!(c"PMPI_Type_size_x", datatype, &raw mut size) };
    size.try_into().ok()
}
