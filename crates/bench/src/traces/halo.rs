//! Simulates a solver on a periodic 3-D grid of ranks.
//!
//! In each step a rank computes, exchanges halos with its six neighbours, and joins a reduction over
//! its row of the grid, or now and then over all ranks. Two of the six receives are wildcards. All
//! times have jitter, and a few ranks compute for longer.

pub const NEIGHBOURS: usize = 6;
/// Entries and exits of the computation, 12 requests, a wait and a reduction.
pub const EVENTS_PER_STEP: u64 = 2 * (2 * NEIGHBOURS as u64 + 3);
/// OTF2 adds two records for each request, and two for the reduction.
pub const RECORDS_PER_STEP: u64 = EVENTS_PER_STEP + 4 * NEIGHBOURS as u64 + 2;

const COMPUTE_NS: u64 = 1_000_000;
const LATENCY_NS: u64 = 2_000;
/// From one call that starts a request to the next.
pub const CALL_NS: u64 = 400;
/// When `MPI_Init` returns, and when `MPI_Comm_split` does.
pub const INITIALISED_NS: u64 = 1_000_000;
pub const SPLIT_NS: u64 = 1_100_000;
const STEPS_PER_GLOBAL_REDUCTION: usize = 8;
const SLOW_ONE_IN: u32 = 61;

/// When one rank left each part of one step.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub computed: u64,
    pub exchanged: u64,
    pub reduced: u64,
}

pub struct Run {
    grid: [u32; 3],
    /// By step and rank.
    pub steps: Vec<Vec<Step>>,
}

impl Run {
    pub fn simulate(ranks: u32, events: u64, events_per_step: u64) -> Self {
        let mut run = Self { grid: grid(ranks), steps: Vec::new() };
        let mut random = fastrand::Rng::with_seed(1);
        let mut times = vec![Step { reduced: SPLIT_NS, ..Step::default() }; ranks as usize];
        for step in 0..events.div_ceil(u64::from(ranks) * events_per_step) as usize {
            for (rank, own) in (0..).zip(&mut times) {
                let extra = if rank % SLOW_ONE_IN == 1 { COMPUTE_NS / 4 } else { 0 };
                own.computed = own.reduced + COMPUTE_NS + extra + random.u64(..COMPUTE_NS / 10);
            }
            for rank in 0..ranks {
                let involved = run.neighbours(rank).into_iter().chain([rank]);
                let last = involved.map(|it| times[it as usize].computed).max().unwrap_or(0);
                let sent = last + (2 * NEIGHBOURS as u64 + 1) * CALL_NS;
                times[rank as usize].exchanged = sent + LATENCY_NS + random.u64(..LATENCY_NS);
            }
            let group = if is_global(step) { ranks } else { run.row_size() };
            for members in times.chunks_mut(group as usize) {
                let last = members.iter().map(|it| it.exchanged).max().unwrap_or(0) + CALL_NS;
                for member in members {
                    member.reduced = last + 2 * LATENCY_NS + random.u64(..LATENCY_NS);
                }
            }
            run.steps.push(times.clone());
        }
        run
    }

    pub fn ranks(&self) -> u32 {
        self.grid.iter().product()
    }

    /// A row's ranks are consecutive.
    pub fn row_size(&self) -> u32 {
        self.grid[0]
    }

    /// Below and above, in each dimension.
    pub fn neighbours(&self, rank: u32) -> [u32; NEIGHBOURS] {
        std::array::from_fn(|direction| {
            let (before, size) = (&self.grid[..direction / 2], self.grid[direction / 2]);
            let stride: u32 = before.iter().product();
            let place = rank / stride % size;
            let other = (place + if direction % 2 == 0 { size - 1 } else { 1 }) % size;
            rank - place * stride + other * stride
        })
    }

    /// When the last rank has finished its steps.
    pub fn end(&self) -> u64 {
        self.steps.last().into_iter().flatten().map(|it| it.reduced).max().unwrap_or(SPLIT_NS)
    }
}

pub fn is_global(step: usize) -> bool {
    step.is_multiple_of(STEPS_PER_GLOBAL_REDUCTION)
}

/// As near to a cube as the number allows.
fn grid(ranks: u32) -> [u32; 3] {
    let factor = |number: u32, root| {
        (1..=number)
            .find(|&it| number.is_multiple_of(it) && u64::from(it).pow(root) >= number.into())
    };
    let first = factor(ranks, 3).unwrap_or(1);
    let second = factor(ranks / first, 2).unwrap_or(1);
    [first, second, ranks / first / second]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_neighbour_has_the_rank_on_its_other_side() {
        assert_eq!(grid(16_384), [32, 32, 16]);
        let run = Run::simulate(60, 0, EVENTS_PER_STEP);
        for (rank, direction) in (0..60).flat_map(|rank| (0..NEIGHBOURS).map(move |it| (rank, it)))
        {
            assert_eq!(run.neighbours(run.neighbours(rank)[direction])[direction ^ 1], rank);
        }
    }
}
