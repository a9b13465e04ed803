//! Which MPI this is, and what its handles, constants and statuses look like.

use crate::core::held::Held;
use crate::core::next::{self, Next};
use crate::core::{process, unnoticed};
use parlens_channel::page::Flag;
use parlens_mpi::arguments::{self, Status};
use parlens_mpi::{Kind, handles};
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::OnceLock;

/// Calls `PMPI_$name` with word arguments, unseen by any tool. True if it exists and succeeds.
macro_rules! pmpi {
    ($name:literal $(, $argument:expr)*) => {{
        static NEXT: $crate::core::next::Next = $crate::core::next::Next::new($name);
        $crate::adapters::mpi::abi::call(&NEXT, &[$($argument as u64),*])
    }};
}
pub(super) use pmpi;

/// # Safety
/// The arguments must be valid for the function, and at most six.
pub unsafe fn call(next: &Next, arguments: &[u64]) -> bool {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> i32;
    let word = |position: usize| arguments.get(position).copied().unwrap_or(0);
    // SAFETY: the caller's promise; a function ignores the arguments that it does not take.
    next.address() != 0
        && unsafe {
            next.function::<Function>()(word(0), word(1), word(2), word(3), word(4), word(5))
        } == 0
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    OpenMpi,
    /// Also Intel MPI, MVAPICH and Cray MPICH.
    Mpich,
    Standard,
}

pub struct Abi {
    family: Family,
    /// Cuts an argument word down to a handle.
    handle_mask: u64,
    pub status_bytes: usize,
    pub status_ignore: u64,
    pub in_place: u64,
    pub error_in_status: i32,
    pub request_null: u64,
    pub world: u64,
    pub own: u64,
    any_source: i32,
    proc_null: i32,
    root: i32,
    any_tag: i32,
    byte: u64,
    /// `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
    pub no_weights: [u64; 2],
    predefined: HashMap<(Kind, u64), usize>,
}

impl Abi {
    /// `None` if there is no `target` to call, or if its MPI is not one that we know.
    #[inline(always)]
    pub fn current(target: usize) -> Option<&'static Self> {
        static ABI: OnceLock<Option<Abi>> = OnceLock::new();
        #[cold]
        fn first_time() -> Option<&'static Abi> {
            // Holding the thread makes any call that detection sets off pass straight through.
            let _thread = Held::current()?;
            ABI.get_or_init(|| unnoticed(Abi::detect)).as_ref()
        }
        if target == 0 {
            return None;
        }
        ABI.get().map_or_else(first_time, Option::as_ref)
    }

    fn detect() -> Option<Self> {
        let page = process::current()?.page();
        // The standard allows both questions before `MPI_Init`.
        let (mut major, mut minor, mut len, mut version) = (-1, -1, 0, vec![0u8; 16 * 1024]);
        // SAFETY: each pointer has room for its answer.
        unsafe {
            pmpi!(c"PMPI_Abi_get_version", &raw mut major, &raw mut minor);
            pmpi!(c"PMPI_Get_library_version", version.as_mut_ptr(), &raw mut len);
        }
        let version = CStr::from_bytes_until_nul(&version).ok()?.to_string_lossy();
        let title = version.split([',', '\n']).next().unwrap_or_default();
        page.mpi_library.set(title.split_whitespace().collect::<Vec<_>>().join(" ").bytes());
        let family = if major >= 1 {
            Family::Standard
        } else if object(c"ompi_mpi_comm_world").is_some() {
            Family::OpenMpi
        } else if ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| version.contains(name)) {
            Family::Mpich
        } else {
            page.raise(Flag::UnknownMpi);
            return None;
        };
        Some(Self::of(family))
    }

    fn of(family: Family) -> Self {
        let value = |handle: &handles::Predefined| match family {
            Family::OpenMpi => object(&CString::new(handle.open_mpi_symbol?).ok()?),
            Family::Mpich => handle.mpich,
            Family::Standard => handle.standard_abi,
        };
        let all = handles::predefined();
        let named =
            |name| all.iter().find(|handle| handle.name == name).and_then(value).unwrap_or(0);
        let by_family = |values: [i32; 3]| values[family as usize];
        // SAFETY: MPICH exports both as pointer variables.
        let variable = |name| object(name).map_or(0, |address| unsafe { *(address as *const u64) });
        Self {
            family,
            handle_mask: if family == Family::Mpich { u32::MAX.into() } else { u64::MAX },
            status_bytes: by_family([24, 20, 32]) as usize,
            status_ignore: by_family([0, 1, 0]) as u64,
            in_place: by_family([1, -1, 1]) as u64,
            error_in_status: by_family([18, 17, 19]),
            any_source: by_family([-1, -2, -1]),
            proc_null: by_family([-2, -1, -3]),
            root: by_family([-4, -3, -4]),
            any_tag: by_family([-1, -1, -2]),
            no_weights: match family {
                Family::OpenMpi => [2, 3],
                Family::Mpich => [c"MPI_UNWEIGHTED", c"MPI_WEIGHTS_EMPTY"].map(variable),
                Family::Standard => [10, 11],
            },
            request_null: named("MPI_REQUEST_NULL"),
            world: named("MPI_COMM_WORLD"),
            own: named("MPI_COMM_SELF"),
            byte: named("MPI_BYTE"),
            predefined: all
                .iter()
                .enumerate()
                .filter_map(|(at, handle)| Some(((handle.kind, value(handle)?), at)))
                .collect(),
        }
    }

    #[inline(always)]
    pub fn handle(&self, kind: Kind, word: u64) -> u64 {
        if kind == Kind::File { word } else { word & self.handle_mask }
    }

    #[inline(always)]
    pub fn handle_bytes(&self, kind: Kind) -> usize {
        if self.family == Family::Mpich && kind != Kind::File { 4 } else { 8 }
    }

    /// The position in `handles::predefined()`.
    pub fn predefined(&self, kind: Kind, handle: u64) -> Option<usize> {
        self.predefined.get(&(kind, handle)).copied()
    }

    /// A rank with the special values that experiments use.
    #[inline(always)]
    pub fn rank(&self, rank: i32) -> i32 {
        match rank {
            0.. => rank,
            _ if rank == self.any_source => arguments::ANY_SOURCE,
            _ if rank == self.proc_null => arguments::PROC_NULL,
            _ if rank == self.root => arguments::ROOT,
            _ => rank,
        }
    }

    #[inline(always)]
    pub fn tag(&self, tag: i32) -> i32 {
        if tag == self.any_tag { arguments::ANY_TAG } else { tag }
    }

    /// The error field means something only after `MPI_ERR_IN_STATUS`.
    ///
    /// # Safety
    /// `address` must point to a status.
    #[inline(always)]
    pub unsafe fn status(&self, address: u64, with_error: bool) -> Status {
        // SAFETY: each offset is inside this family's status.
        let int =
            |position: usize| unsafe { (address as *const i32).add(position).read_unaligned() };
        let pair = |low: i32, high: u32| u64::from(low as u32) | u64::from(high) << 32;
        let (first, bytes, cancelled) = match self.family {
            Family::OpenMpi => (0, pair(int(4), int(5) as u32), int(3) != 0),
            Family::Mpich => (2, pair(int(0), int(1) as u32 >> 1), int(1) & 1 != 0),
            Family::Standard => {
                let (mut bytes, mut cancelled) = (0u64, 0);
                // SAFETY: the standard keeps these fields private, and these calls read them.
                unsafe {
                    pmpi!(c"PMPI_Get_count_c", address, self.byte, &raw mut bytes);
                    pmpi!(c"PMPI_Test_cancelled", address, &raw mut cancelled);
                }
                (0, bytes, cancelled != 0)
            }
        };
        let error = if with_error { int(first + 2) } else { 0 };
        Status {
            source: self.rank(int(first)),
            tag: self.tag(int(first + 1)),
            bytes,
            cancelled,
            error,
        }
    }
}

/// The address of an exported variable. The executable comes first: it may hold its own copy.
fn object(name: &CStr) -> Option<u64> {
    // SAFETY: a plain look-up.
    let global = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize;
    Some(if global == 0 { next::find(name) } else { global } as u64).filter(|&address| address != 0)
}
