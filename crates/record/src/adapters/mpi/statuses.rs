//! Stands in for `MPI_STATUS_IGNORE`: only a status says where a wildcard receive came from.

use super::lengths::Arguments;
use super::plan::Planned;
use parlens_mpi::Length;
use std::mem::MaybeUninit;

/// The largest status of any MPI.
type Slot = [u64; 4];
const ON_STACK: usize = 16;

pub struct Statuses {
    few: [MaybeUninit<Slot>; ON_STACK],
    many: Vec<Slot>,
}

impl Statuses {
    #[inline(always)]
    pub fn new() -> Self {
        Self { few: [MaybeUninit::uninit(); ON_STACK], many: Vec::new() }
    }

    /// `self` must stay where it is until the call's outputs have been read.
    #[inline(always)]
    pub fn replace_ignored(&mut self, arguments: Arguments<impl Planned>) {
        let (abi, plan, call) = (arguments.abi, arguments.plan(), arguments.call);
        let Some(position) =
            plan.status.filter(|&position| call.argument(position) == abi.status_ignore)
        else {
            return;
        };
        // Each function with an array of statuses takes the number of requests first.
        let count = if plan.params[position].length == Length::Scalar {
            1
        } else {
            (call.argument(0) as i32).max(0) as usize
        };
        // Zeroed, because MPI leaves the statuses of sends as it finds them.
        let start = if count <= 2 {
            self.few[..2].fill(MaybeUninit::new([0; 4]));
            self.few.as_mut_ptr() as u64
        } else if count <= ON_STACK {
            self.few[..count].fill(MaybeUninit::new([0; 4]));
            self.few.as_mut_ptr() as u64
        } else if self.many.try_reserve_exact(count).is_ok() {
            self.many.resize(count, [0; 4]);
            self.many.as_mut_ptr() as u64
        } else {
            return;
        };
        // SAFETY: the table says that the function has this argument.
        unsafe { call.set_argument(position, start) };
    }
}
