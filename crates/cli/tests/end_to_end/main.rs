//! Builds small programs, records them with the `parlens` binary, and checks what it says.
//!
//! The programs are in `../programs`. `support::Lab` explains how a test runs its commands.

#[macro_use]
mod support;

mod applications;
mod awkward_programs;
mod bindings;
mod call_paths;
mod commands;
mod corpus;
mod cuda;
mod damage;
mod disk;
mod distributed;
mod dump;
mod efficiency;
mod faults;
mod folding;
mod function_table;
mod hostile_programs;
mod hosts;
mod instrumentation;
mod interface;
mod launching;
mod nvtx;
mod otf2;
mod other_libraries;
mod sampling;
mod scalasca;
mod stalls;
mod stored_versions;
mod translation;
mod transparency;
mod waits;
