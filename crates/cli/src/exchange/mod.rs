//! Runs an analysis on all the processes that a launcher has started.
//!
//! Each exchange begins with an all-to-all of small slots, which carry short messages whole. Longer
//! ones follow between just their two ends. A process that has finished or failed says so in one
//! last slot, which meets whatever exchange the others are at: so none is left waiting for it.

mod mpi;

use crate::installed_mpi;
use anyhow::{Context, Result, bail};
use mpi::Mpi;
use parlens_channel::launch;
use parlens_model::{Alone, Exchange};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

/// Names the MPI library, where the launcher does not show which it is.
const LIBRARY_VARIABLE: &str = "PARLENS_MPI_LIBRARY";
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// A slot is a message's length or one of these marks, and then the message if it fits.
const FINISHED: u64 = u64::MAX - 1;
const FAILED: u64 = u64::MAX;
const SHORT_BYTES: usize = 120;
const SLOT_BYTES: usize = size_of::<u64>() + SHORT_BYTES;

/// Unwinds a process out of its analysis once another has left. It holds what each one said.
struct Deserted(Vec<u64>);

/// Without a launcher it needs no MPI. Of the processes that fail, only the first returns its error.
pub fn together(work: impl FnOnce(&dyn Exchange) -> Result<()>) -> Result<()> {
    let size = SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok());
    let Some(launched_as) = launch::rank().filter(|_| size.as_deref() != Some("1")) else {
        return work(&Alone);
    };
    let mpi = match start(size.is_some()) {
        Ok(mpi) => mpi,
        Err(_) if launched_as > 0 => return Ok(()),
        Err(error) => {
            crate::say(format_args!("{error:#}, so one process does all the work"));
            return work(&Alone);
        }
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&mpi)));
    let (own, marks) = match outcome.map_err(|cause| cause.downcast::<Deserted>()) {
        Ok(Ok(())) => (Ok(()), leave(&mpi, FINISHED)),
        Ok(Err(error)) => (Err(error), leave(&mpi, FAILED)),
        Err(Ok(deserted)) => (Ok(()), deserted.0),
        Err(Err(_)) => (Err(anyhow::anyhow!("the analysis failed")), leave(&mpi, FAILED)),
    };
    // A failure ends the job, so the others' success is not taken for the job's.
    match marks.iter().position(|&mark| mark == FAILED) {
        Some(first) if first == mpi.position() => own,
        None if mpi.position() == 0 && marks.iter().any(|&mark| mark != FINISHED) => {
            bail!("the processes of the analysis did not agree on its steps")
        }
        _ => Ok(()),
    }
}

fn start(has_company: bool) -> Result<Mpi> {
    let named = std::env::var_os(LIBRARY_VARIABLE).map(PathBuf::from);
    let hint = || format!("the launcher's MPI library cannot be used (set {LIBRARY_VARIABLE})");
    let library = named.or_else(installed_mpi::library_of_launcher).with_context(hint)?;
    let mpi = Mpi::start(&library).with_context(hint)?;
    // Under another MPI's launcher, each process is a job of its own.
    if mpi.size == 1 && (has_company || launch::rank() != Some(0)) {
        bail!(hint());
    }
    Ok(mpi)
}

fn leave(mpi: &Mpi, mark: u64) -> Vec<u64> {
    let slots = exchange_slots(mpi, (0..mpi.size).map(|_| (mark, &[][..])));
    slots.into_iter().map(|(mark, _)| mark).collect()
}

/// Each slot that comes back has room for its message, which is there already if it is short.
fn exchange_slots<'a>(
    mpi: &Mpi,
    outgoing: impl Iterator<Item = (u64, &'a [u8])>,
) -> Vec<(u64, Vec<u8>)> {
    let mut slots = Vec::with_capacity(mpi.size * SLOT_BYTES);
    for (position, (mark, short)) in outgoing.enumerate() {
        slots.extend(mark.to_le_bytes().iter().chain(short));
        slots.resize((position + 1) * SLOT_BYTES, 0);
    }
    let unpack = |slot: &[u8]| {
        let (mark, short) = slot.split_first_chunk().expect("a whole slot");
        match u64::from_le_bytes(*mark) {
            mark @ (FINISHED | FAILED) => (mark, Vec::new()),
            len => {
                (len, short.get(..len as usize).map_or_else(|| vec![0; len as usize], Vec::from))
            }
        }
    };
    mpi.all_to_all(&slots).chunks(SLOT_BYTES).map(unpack).collect()
}

impl Exchange for Mpi {
    fn position(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.size
    }

    fn all_to_all(&self, mut outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        assert_eq!(outgoing.len(), self.size);
        let own = std::mem::take(&mut outgoing[self.rank]);
        let is_long = |message: &[u8]| message.len() > SHORT_BYTES;
        let slots =
            outgoing.iter().map(|it| (it.len() as u64, if is_long(it) { &[][..] } else { it }));
        let (marks, mut incoming): (Vec<_>, Vec<_>) =
            exchange_slots(self, slots).into_iter().unzip();
        if marks.iter().any(|&mark| mark >= FINISHED) {
            panic::resume_unwind(Box::new(Deserted(marks)));
        }
        self.transfer(
            outgoing.iter().map(Vec::as_slice).enumerate().filter(|(_, it)| is_long(it)),
            incoming.iter_mut().map(Vec::as_mut_slice).enumerate().filter(|(_, it)| is_long(it)),
        );
        incoming[self.rank] = own;
        incoming
    }
}
