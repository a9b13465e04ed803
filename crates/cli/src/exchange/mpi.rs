//! The few MPI calls that an exchange needs. An error in any of them aborts the job, by MPI's default.

use crate::loaded_mpi::{Handle, LoadedMpi, Status};
use anyhow::{Result, ensure};
use std::path::Path;
use std::time::{Duration, Instant};

/// `MPI_THREAD_FUNNELED` in both families.
const ONLY_THIS_THREAD_CALLS: i32 = 1;
/// Counts are `int`s.
const LONGEST_MESSAGE: usize = 1 << 30;
/// After this long, a process that waits for slower ones leaves its core to them.
const PATIENCE: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

type Request = u64;
type Transfer = unsafe extern "C" fn(*mut u8, i32, Handle, i32, i32, Handle, *mut Request) -> i32;
type AllToAll =
    unsafe extern "C" fn(*const u8, i32, Handle, *mut u8, i32, Handle, Handle, *mut Request) -> i32;

/// Initialised, until it is dropped.
pub struct Mpi {
    pub rank: usize,
    pub size: usize,
    world: Handle,
    byte: Handle,
    ialltoall: AllToAll,
    isend: Transfer,
    irecv: Transfer,
    test: unsafe extern "C" fn(*mut Request, *mut i32, *mut Status) -> i32,
    finalize: unsafe extern "C" fn() -> i32,
}

impl Mpi {
    pub fn start(library: &Path) -> Result<Self> {
        type Query = unsafe extern "C" fn(Handle, *mut i32) -> i32;
        let library = LoadedMpi::open(library)?;
        let (world, byte) = (library.handle("MPI_COMM_WORLD")?, library.handle("MPI_BYTE")?);
        // SAFETY: each function has the type, and is given the arguments, that MPI specifies.
        unsafe {
            let init: unsafe extern "C" fn(usize, usize, i32, *mut i32) -> i32 =
                library.function("MPI_Init_thread")?;
            let queries: [Query; 2] =
                [library.function("MPI_Comm_rank")?, library.function("MPI_Comm_size")?];
            let (isend, irecv) = (library.function("MPI_Isend")?, library.function("MPI_Irecv")?);
            let (test, finalize) =
                (library.function("MPI_Test")?, library.function("MPI_Finalize")?);
            let ialltoall = library.function("MPI_Ialltoall")?;
            ensure!(init(0, 0, ONLY_THIS_THREAD_CALLS, &mut 0) == 0, "MPI_Init_thread failed");
            let [rank, size] = queries.map(|query| {
                let mut answer = 0;
                query(world, &mut answer);
                answer as usize
            });
            Ok(Self { rank, size, world, byte, ialltoall, isend, irecv, test, finalize })
        }
    }

    /// `outgoing` is an equal part for each process.
    pub fn all_to_all(&self, outgoing: &[u8]) -> Vec<u8> {
        let (mut incoming, mut request) = (vec![0; outgoing.len()], 0);
        let (from, to, part) =
            (outgoing.as_ptr(), incoming.as_mut_ptr(), (outgoing.len() / self.size) as i32);
        // SAFETY: both buffers hold a part for each process, and outlive the request.
        unsafe {
            (self.ialltoall)(from, part, self.byte, to, part, self.byte, self.world, &mut request)
        };
        let start = Instant::now();
        while !self.is_done(&mut request) {
            if start.elapsed() < PATIENCE {
                std::thread::yield_now()
            } else {
                std::thread::sleep(NAP)
            }
        }
        incoming
    }

    /// Sends to and receives from the numbered processes, which must do the converse.
    pub fn transfer<'a>(
        &self,
        outgoing: impl Iterator<Item = (usize, &'a [u8])>,
        incoming: impl Iterator<Item = (usize, &'a mut [u8])>,
    ) {
        let receives = incoming.map(|(peer, it)| (self.irecv, peer, it.as_mut_ptr(), it.len()));
        let sends = outgoing.map(|(peer, it)| (self.isend, peer, it.as_ptr().cast_mut(), it.len()));
        let mut requests = Vec::new();
        for (begin, peer, bytes, len) in receives.chain(sends) {
            for offset in (0..len).step_by(LONGEST_MESSAGE) {
                let (count, mut request) = ((len - offset).min(LONGEST_MESSAGE) as i32, 0);
                // SAFETY: inside a buffer that outlives the request. A send only reads it.
                unsafe {
                    begin(
                        bytes.add(offset),
                        count,
                        self.byte,
                        peer as i32,
                        0,
                        self.world,
                        &mut request,
                    )
                };
                requests.push(request);
            }
        }
        for request in &mut requests {
            while !self.is_done(request) {
                std::thread::yield_now();
            }
        }
    }

    fn is_done(&self, request: &mut Request) -> bool {
        let mut flag = 0;
        // SAFETY: a live request, and room for the answers.
        unsafe { (self.test)(request, &mut flag, &mut Status::default()) };
        flag != 0
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        // SAFETY: it was initialised, and has no live requests.
        unsafe { (self.finalize)() };
    }
}
