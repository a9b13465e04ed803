//! Writes a call's arguments in the form that `parlens_mpi::arguments` specifies.

use super::cache::{Cache, ENCODED_BYTES};
use super::lengths::{Arguments, MAX_TEXT_BYTES};
use super::objects::{Ranks, objects};
use super::plan::{Plan, Planned};
use crate::arch::Returned;
use crate::core::writer::Writer;
use parlens_channel::ring::MAX_PAYLOAD_BYTES;
use parlens_mpi::{Condition, Kind, Length, Param, Role, Traffic};
use parlens_varint::zigzag;

/// No element takes more.
const ELEMENT_BYTES: usize = ENCODED_BYTES;
/// Everything but the elements of arrays: 13 parameters with their marks, and two texts.
const SCALAR_BYTES: usize = 13 * (ELEMENT_BYTES + 6) + 2 * MAX_TEXT_BYTES;
const ELEMENTS_IN_PLACE: usize = (MAX_PAYLOAD_BYTES - SCALAR_BYTES) / ELEMENT_BYTES;

/// Writes straight into the ring, and moves to the heap if an array turns out to be long.
pub struct Encoder<'a, P> {
    arguments: Arguments<P>,
    cache: &'a mut Cache,
    start: *mut u8,
    cursor: *mut u8,
    elements_left: usize,
    heap: Option<Vec<u8>>,
}

impl<'a, P: Planned> Encoder<'a, P> {
    #[inline(always)]
    pub fn new(arguments: Arguments<P>, cache: &'a mut Cache, writer: &Writer) -> Self {
        let start = writer.payload();
        Self {
            arguments,
            cache,
            start,
            cursor: start,
            elements_left: ELEMENTS_IN_PLACE,
            heap: None,
        }
    }

    #[inline(always)]
    pub fn inputs(&mut self) {
        self.parameters::<false>(false);
    }

    #[inline(always)]
    pub fn outputs(&mut self, returned: Returned) {
        let (abi, plan) = (self.arguments.abi, self.arguments.plan());
        let code = returned.word as i32;
        match plan.role {
            Role::Clock | Role::Seconds => self.word(returned.float.to_bits()),
            Role::Address => self.signed(returned.word as i64),
            _ => self.signed(code.into()),
        }
        let has_statuses =
            plan.status.is_some_and(|position| plan.params[position].length != Length::Scalar);
        let errors_in_statuses = has_statuses && code == abi.error_in_status;
        if !plan.succeeded(returned) && !errors_in_statuses {
            return;
        }
        self.parameters::<true>(errors_in_statuses);
        if plan.role == Role::Start {
            self.started_requests();
        }
    }

    #[inline(always)]
    pub fn commit(self, writer: &mut Writer, kind: u8, site: u32, delta: u64) {
        let mut len = self.len();
        if self.heap.is_some() {
            writer.write_parts(self.bytes());
            len = 0;
        }
        writer.commit(kind, site, len, delta);
    }

    /// What the call whose inputs have just been written will move.
    #[cold]
    pub fn traffic(&self) -> Traffic {
        parlens_mpi::functions()[usize::from(self.arguments.plan().function)]
            .traffic(self.bytes(), &mut Vec::new())
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.cursor as usize - self.start as usize
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        // SAFETY: everything up to the cursor has been written.
        unsafe { std::slice::from_raw_parts(self.start, self.len()) }
    }

    #[inline(always)]
    fn ranks(&mut self) -> Option<&Ranks> {
        let (kind, handle) = self.arguments.scope_handle()?;
        self.cache.get(self.arguments.abi, kind, handle).ranks.as_deref()
    }

    #[inline(always)]
    fn parameters<const AFTER: bool>(&mut self, with_errors: bool) {
        const fn is_recorded(plan: Option<&Plan>, position: usize, after: bool) -> bool {
            let Some(plan) = plan else { return false };
            position < plan.params.len() && {
                let Param { kind, access, .. } = plan.params[position];
                !matches!(kind, Kind::Pointer)
                    && if after { access.reads_after() } else { access.reads_before() }
            }
        }
        macro_rules! unrolled {
            ($($position:literal)*) => {$(
                if const { is_recorded(P::FIXED, $position, AFTER) } {
                    self.parameter($position, with_errors);
                }
            )*};
        }
        unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12);
        if const { P::FIXED.is_none() } {
            let plan = self.arguments.plan();
            for position in
                (0..plan.params.len()).filter(|&position| is_recorded(Some(plan), position, AFTER))
            {
                self.parameter(position, with_errors);
            }
        }
    }

    #[inline(always)]
    fn parameter(&mut self, position: usize, with_errors: bool) {
        let arguments = self.arguments;
        let param = arguments.plan().params[position];
        if param.condition != Condition::Always {
            let ranks = if param.condition == Condition::Flag { None } else { self.ranks() };
            let is_significant = arguments.is_significant(param.condition, ranks);
            self.unsigned(is_significant.into());
            if !is_significant {
                return;
            }
        }
        let mut len = 1;
        if param.length != Length::Scalar {
            let found =
                arguments.length_in(position, self.ranks()).filter(|&len| self.reserve(len));
            self.unsigned(found.map_or(0, |len| len as u64 + 1));
            len = found.unwrap_or(0);
        }
        for index in 0..len {
            self.element(position, index, with_errors);
        }
    }

    #[inline(always)]
    fn element(&mut self, position: usize, index: usize, with_error: bool) {
        let arguments = self.arguments;
        let (abi, word) = (arguments.abi, arguments.call.argument(position));
        let value = || arguments.element(position, index).unwrap_or(0);
        match arguments.plan().params[position].kind {
            Kind::Pointer => {}
            Kind::Buffer => self.unsigned((word == abi.in_place).into()),
            Kind::Int | Kind::Long | Kind::Weight => self.signed(value() as i64),
            Kind::Rank => self.signed(abi.rank(value() as i32).into()),
            Kind::Tag => self.signed(abi.tag(value() as i32).into()),
            Kind::Peer => {
                let (rank, comm) =
                    (abi.rank(word as i32), arguments.scope_handle().map_or(0, |key| key.1));
                let world_rank = self.ranks().map_or(-1, |ranks| ranks.world_rank(abi, comm, rank));
                self.signed(rank.into());
                self.signed(world_rank.into());
            }
            Kind::Text => {
                let text = arguments.text(position);
                self.unsigned(text.len() as u64);
                self.copy(text, text.len());
            }
            kind @ (Kind::Status | Kind::IoStatus) => {
                let absent = [0u64; 4];
                let is_absent = word == 0 || word == abi.status_ignore;
                let address = if is_absent {
                    absent.as_ptr() as u64
                } else {
                    word + (index * abi.status_bytes) as u64
                };
                // SAFETY: one of the statuses that the call was given, or zeros.
                let status = unsafe { abi.status(address, with_error) };
                if kind == Kind::IoStatus {
                    return self.unsigned(status.bytes);
                }
                self.signed(status.source.into());
                self.signed(status.tag.into());
                self.unsigned(status.bytes << 1 | u64::from(status.cancelled));
                self.signed(status.error.into());
            }
            Kind::Request => {
                self.word(Some(value()).filter(|&handle| handle != abi.request_null).unwrap_or(0))
            }
            kind => {
                let entry = self.cache.get(abi, kind, value());
                let (encoded, len) = (entry.encoded, entry.len);
                self.copy(&encoded, len);
            }
        }
    }

    #[cold]
    fn started_requests(&mut self) {
        let arguments = self.arguments;
        let position = arguments.plan().params.len() - 1;
        let len = arguments.length_in(position, None).filter(|&len| self.reserve(len)).unwrap_or(0);
        let objects = objects();
        for index in 0..len {
            let traffic = arguments
                .element(position, index)
                .and_then(|request| objects.persistent.get(&request));
            for field in traffic.unwrap_or(&Traffic::Unknown).fields() {
                self.unsigned(field);
            }
        }
    }

    /// Makes room for an array; false if there is no memory for it.
    #[inline(always)]
    fn reserve(&mut self, elements: usize) -> bool {
        if elements <= self.elements_left {
            self.elements_left -= elements;
            return true;
        }
        let Some(mut heap) = move_to_heap(self.bytes(), elements) else { return false };
        self.start = heap.as_mut_ptr();
        self.cursor = self.start.wrapping_add(heap.len());
        (self.heap, self.elements_left) = (Some(heap), 0);
        true
    }

    #[inline(always)]
    fn unsigned(&mut self, value: u64) {
        // SAFETY: within the room for scalars, or for the elements that were reserved.
        self.cursor = unsafe { parlens_varint::write(self.cursor, value) };
    }

    #[inline(always)]
    fn signed(&mut self, value: i64) {
        self.unsigned(zigzag(value));
    }

    #[inline(always)]
    fn word(&mut self, value: u64) {
        self.copy(&value.to_le_bytes(), 8);
    }

    /// Writes all of `bytes`, and keeps the first `len`.
    #[inline(always)]
    fn copy(&mut self, bytes: &[u8], len: usize) {
        // SAFETY: as in `unsigned`.
        unsafe { self.cursor.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.cursor = self.cursor.wrapping_add(len);
    }
}

#[cold]
fn move_to_heap(written: &[u8], elements: usize) -> Option<Vec<u8>> {
    let mut heap = Vec::new();
    heap.try_reserve_exact(written.len() + elements * ELEMENT_BYTES + SCALAR_BYTES).ok()?;
    heap.extend_from_slice(written);
    Some(heap)
}
