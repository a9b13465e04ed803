//! Keys under which the hot functions' inputs and outputs are remembered.

use super::lengths::Arguments;
use super::objects;
use super::plan::{Planned, for_each_recorded};
use crate::core::memo::{Key, Visitor};
use parlens_mpi::{Condition, Kind, Length};

#[derive(Clone, Copy)]
struct CallKey<P, const AFTER: bool> {
    arguments: Arguments<P>,
    first: u64,
}

#[inline(always)]
pub fn of_inputs(arguments: Arguments<impl Planned>, site: u32) -> impl Key {
    // A handle's recorded form changes with the objects.
    CallKey::<_, false> { arguments, first: u64::from(objects::version()) << 32 | u64::from(site) }
}

/// For a call that has succeeded.
#[inline(always)]
pub fn of_outputs(arguments: Arguments<impl Planned>) -> impl Key {
    const BEYOND_SITES: u64 = 1 << 16;
    CallKey::<_, true> { arguments, first: BEYOND_SITES | u64::from(arguments.plan().function) }
}

impl<P: Planned, const AFTER: bool> Key for CallKey<P, AFTER> {
    #[inline(always)]
    fn walk(self, visitor: &mut impl Visitor) -> Option<()> {
        P::FIXED?;
        visitor.word(self.first)?;
        for_each_recorded!(P, AFTER, |position| walk_parameter(visitor, self.arguments, position)?);
        Some(())
    }
}

#[inline(always)]
fn walk_parameter(
    visitor: &mut impl Visitor,
    arguments: Arguments<impl Planned>,
    position: usize,
) -> Option<()> {
    let (param, word) = (arguments.plan().params[position], arguments.call.argument(position));
    match param.condition {
        Condition::Always => {}
        // The flag itself is in the key.
        Condition::Flag if !arguments.is_significant(Condition::Flag, None) => return Some(()),
        Condition::Flag => {}
        _ => return None,
    }
    let len = arguments.length_in(position, None)?;
    if param.length != Length::Scalar && param.access.reads_after() {
        visitor.word(len as u64)?;
    }
    for index in 0..len {
        match param.kind {
            Kind::Text | Kind::IoStatus => return None,
            Kind::Buffer => visitor.word((word == arguments.abi.in_place).into())?,
            Kind::Status => {
                let ints = arguments.abi.status_bytes / 4;
                let start = Some(word).filter(|&word| word > 1)? as *const u32;
                // SAFETY: inside one of the call's statuses. Wider loads would wait for MPI's stores.
                let int =
                    |at: usize| u64::from(unsafe { start.add(index * ints + at).read_unaligned() });
                visitor.word(int(0) << 32 | int(1))?;
                visitor.word(int(2) << 32 | int(3))?;
                visitor.word(int(4) << 32 | int(ints - 1))?;
                if ints == 8 {
                    visitor.word(int(5) << 32 | int(6))?;
                }
            }
            _ => visitor.word(arguments.element(position, index)?)?,
        }
    }
    Some(())
}
