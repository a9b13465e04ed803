//! The demo's work. Its functions are kept apart, and its loops plain, so that the report shows them.

use std::hint::black_box;

const STEPS: usize = 40;
const CELLS: usize = 1_500_000;

/// `synchronise` is given each step's residual.
#[inline(never)]
pub fn solve(worker: usize, mut synchronise: impl FnMut(&mut f64)) {
    let refined_cells = if worker == 0 { 3 * CELLS } else { CELLS };
    for _ in 0..STEPS {
        let mut residual = refine_mesh(black_box(refined_cells)) + smooth(black_box(CELLS));
        synchronise(&mut residual);
        black_box(residual);
    }
}

#[inline(never)]
fn refine_mesh(mut cells: usize) -> f64 {
    let mut error = 1.0;
    while cells > 0 {
        error = 1.0 / (error + 0.5);
        cells -= 1;
    }
    error
}

#[inline(never)]
fn smooth(mut cells: usize) -> f64 {
    let mut value = 1.0;
    while cells > 0 {
        value = 2.0 / (value + 0.25);
        cells -= 1;
    }
    value
}
