//! Writes a call's arguments in the form that `parlens_mpi::arguments` specifies.

use super::cache::Cache;
use super::lengths::Arguments;
use super::objects::{Ranks, objects};
use crate::arch::Returned;
use parlens_mpi::{Access, Condition, Kind, Length, Role, Traffic};
use parlens_varint::zigzag;

/// No element of an array takes more.
const ELEMENT_BYTES: usize = 48;

pub struct Encoder<'a> {
    pub arguments: Arguments,
    pub cache: &'a mut Cache,
    pub bytes: &'a mut Vec<u8>,
}

impl Encoder<'_> {
    pub fn inputs(&mut self) {
        self.parameters(Access::reads_before, false);
    }

    pub fn outputs(&mut self, returned: Returned) {
        let (abi, plan) = (self.arguments.abi, self.arguments.plan());
        let code = returned.word as i32;
        match plan.role {
            Role::Clock | Role::Seconds => self.bytes.extend(returned.float.to_le_bytes()),
            Role::Address => self.signed(returned.word as i64),
            _ => self.signed(code.into()),
        }
        let has_statuses =
            plan.status.is_some_and(|position| plan.params[position].length != Length::Scalar);
        let errors_in_statuses = has_statuses && code == abi.error_in_status;
        if plan.succeeded(returned) || errors_in_statuses {
            self.parameters(Access::reads_after, errors_in_statuses);
            if plan.role == Role::Start {
                self.started_requests();
            }
        }
    }

    #[inline(always)]
    fn parameters(&mut self, is_read: fn(Access) -> bool, with_errors: bool) {
        for (position, param) in self.arguments.plan().params.iter().enumerate() {
            if param.kind != Kind::Pointer && is_read(param.access) {
                self.parameter(position, with_errors);
            }
        }
    }

    #[inline(always)]
    fn ranks(&mut self) -> Option<&Ranks> {
        let (kind, handle) = self.arguments.scope_handle()?;
        self.cache.get(self.arguments.abi, kind, handle).ranks.as_deref()
    }

    #[inline(always)]
    fn parameter(&mut self, position: usize, with_errors: bool) {
        let arguments = self.arguments;
        let param = arguments.plan().params[position];
        if param.condition != Condition::Always {
            let is_significant = arguments.is_significant(param.condition, self.ranks());
            self.unsigned(is_significant.into());
            if !is_significant {
                return;
            }
        }
        let mut len = 1;
        if param.length != Length::Scalar {
            let found = arguments.length_in(position, self.ranks());
            let found = found.filter(|&len| self.bytes.try_reserve(len * ELEMENT_BYTES).is_ok());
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
            Kind::Text => parlens_varint::push_bytes(self.bytes, arguments.text(position)),
            Kind::IoStatus => self.unsigned(arguments.status(position, index, false).bytes),
            Kind::Status => {
                let status = arguments.status(position, index, with_error);
                self.signed(status.source.into());
                self.signed(status.tag.into());
                self.unsigned(status.bytes << 1 | u64::from(status.cancelled));
                self.signed(status.error.into());
            }
            Kind::Request => {
                let handle = Some(value()).filter(|&handle| handle != abi.request_null);
                self.bytes.extend(handle.unwrap_or(0).to_le_bytes());
            }
            kind => {
                // Copying all of it and cutting it back is quicker than copying some.
                let (entry, start) = (self.cache.get(abi, kind, value()), self.bytes.len());
                self.bytes.extend(entry.encoded);
                self.bytes.truncate(start + entry.len);
            }
        }
    }

    fn started_requests(&mut self) {
        let arguments = self.arguments;
        let (position, objects) = (arguments.plan().params.len() - 1, objects());
        for index in 0..arguments.length_in(position, None).unwrap_or(0) {
            let traffic = arguments
                .element(position, index)
                .and_then(|request| objects.persistent.get(&request));
            for field in traffic.unwrap_or(&Traffic::Unknown).fields() {
                self.unsigned(field);
            }
        }
    }

    #[inline(always)]
    fn unsigned(&mut self, value: u64) {
        parlens_varint::push(self.bytes, value);
    }

    #[inline(always)]
    fn signed(&mut self, value: i64) {
        self.unsigned(zigzag(value));
    }
}
