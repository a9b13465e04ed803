//! Fields of one byte whose values have names. Later versions may add values.

use super::fields::{Cursor, Field, append};
use super::references::Names;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($value:literal $word:ident)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub u8);

        impl $name {
            $(pub const $word: Self = Self($value);)*
        }

        impl Field for $name {
            #[inline(always)]
            fn read(cursor: &mut Cursor) -> Option<Self> {
                cursor.read().map(Self)
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.push(self.0);
            }

            fn show(&self, _: &dyn Names, out: &mut String) {
                match self.0 {
                    $($value => out.push_str(stringify!($word)),)*
                    other => append(out, other),
                }
            }
        }
    )*};
}

codes! {
    Paradigm {
        0 UNKNOWN 1 USER 2 COMPILER 3 OPENMP 4 MPI 5 CUDA 6 MEASUREMENT_SYSTEM 7 PTHREAD 8 HMPP
        9 OMPSS 10 HARDWARE 11 GASPI 12 UPC 13 SHMEM 14 WINTHREAD 15 QTTHREAD 16 ACETHREAD
        17 TBBTHREAD 18 OPENACC 19 OPENCL 20 MTAPI 21 SAMPLING 22 NONE 23 HIP 24 KOKKOS
    }
    /// What a region is for.
    Role {
        0 UNKNOWN 1 FUNCTION 2 WRAPPER 3 LOOP 4 CODE 5 PARALLEL 6 SECTIONS 7 SECTION 8 WORKSHARE
        9 SINGLE 10 SINGLE_BODY 11 MASTER 12 CRITICAL 13 CRITICAL_BODY 14 ATOMIC 15 BARRIER
        16 IMPLICIT_BARRIER 17 FLUSH 18 ORDERED 19 ORDERED_BODY 20 TASK 21 TASK_CREATE 22 TASK_WAIT
        23 ONE_TO_ALL 24 ALL_TO_ONE 25 ALL_TO_ALL 26 OTHER_COLLECTIVE 27 FILE_IO 28 POINT_TO_POINT
        29 RMA 30 DATA_TRANSFER 31 ARTIFICIAL 32 THREAD_CREATE 33 THREAD_WAIT 34 UNTIED_TASK
        35 ALLOCATE 36 DEALLOCATE 37 REALLOCATE 38 FILE_METADATA
    }
    /// What version 1.0 had in place of a role and a paradigm. These are its OpenMP constructs.
    OldRegionType {
        5 PARALLEL 6 LOOP 7 SECTIONS 8 SECTION 9 WORKSHARE 10 SINGLE 11 MASTER 12 CRITICAL 13 ATOMIC
        14 BARRIER 15 IMPLICIT_BARRIER 16 FLUSH 17 CRITICAL_BODY 18 SINGLE_BODY 19 WRAPPER 20 TASK
        21 TASK_WAIT 33 TASK_CREATE 34 ORDERED 35 ORDERED_BODY
    }
    /// `COMM_LOCATIONS` lists all locations of a paradigm, and a `COMM_GROUP` positions in that list.
    GroupType { 1 LOCATIONS 2 REGIONS 3 METRICS 4 COMM_LOCATIONS 5 COMM_GROUP 6 COMM_SELF }
    LocationType { 1 THREAD 2 STREAM 3 METRIC }
    LocationGroupType { 1 PROCESS 2 ACCELERATOR }
    LockType { 0 EXCLUSIVE 1 SHARED }
    Operation {
        0 BARRIER 1 BCAST 2 GATHER 3 GATHERV 4 SCATTER 5 SCATTERV 6 ALLGATHER 7 ALLGATHERV
        8 ALLTOALL 9 ALLTOALLV 10 ALLTOALLW 11 ALLREDUCE 12 REDUCE 13 REDUCE_SCATTER 14 SCAN
        15 EXSCAN 16 REDUCE_SCATTER_BLOCK 17 CREATE_HANDLE 18 DESTROY_HANDLE 19 ALLOCATE
        20 DEALLOCATE 21 CREATE_HANDLE_AND_ALLOCATE 22 DESTROY_HANDLE_AND_DEALLOCATE
    }
}

/// What a collective's `root` may be besides a rank. The last two are for inter-communicators.
pub mod root {
    pub const NONE: u32 = u32::MAX;
    pub const THIS_RANK: u32 = u32::MAX - 1;
    pub const THIS_GROUP: u32 = u32::MAX - 2;
}
