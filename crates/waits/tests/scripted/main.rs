//! Analyses traces that are written out by hand or simulated, in which every time is known.

mod findings;
mod hangs;
mod invariants;
mod savings;
mod script;
mod simulation;
mod stalls;
mod threads;
mod wait_states;
mod window_locks;
