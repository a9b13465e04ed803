//! `parlens run` leaves the program's input, output, exit status and signals as they are.

use crate::support::Lab;
use rustix::process::{Signal, kill_process, kill_process_group};
use std::os::unix::process::ExitStatusExt;

const LAUNCHES: [&str; 3] =
    ["parlens run --", "parlens run -- $MPIRUN -n 1", "$MPIRUN -n 1 parlens run --"];

/// The last `cat` ends only if no background process keeps the pipe open.
#[test]
fn input_and_output() {
    let lab = Lab::new();
    for launch in LAUNCHES {
        assert_eq!(lab.run(&format!("echo text | {launch} tr a-z A-Z | cat")).stdout, "TEXT\n");
    }
}

#[test]
fn a_failing_exit_status_is_kept_and_the_experiment_is_complete() {
    for launch in LAUNCHES {
        let lab = Lab::new();
        assert_eq!(lab.attempt(&format!("{launch} ls missing")).status.code(), Some(2));
        lab.report("parlens-run").whole();
    }
}

#[test]
fn death_by_a_signal() {
    let outcome = Lab::new().attempt("exec parlens run -- sh -c 'kill -TERM $$'");
    assert_eq!(outcome.status.signal(), Some(libc::SIGTERM));
}

#[test]
fn ignored_signals_stay_ignored_and_no_others_become_so() {
    let lab = Lab::new();
    let [bare, recorded] = ["", "parlens run --"].map(|launch| {
        let line = format!("trap '' HUP; {launch} grep -E '^Sig(Ign|Blk)' /proc/self/status");
        // The C library keeps signals 32 and 33 for itself, and no program can see them.
        let visible = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & !(3 << 31);
        lab.run(&line).stdout.lines().map(visible).collect::<Vec<_>>()
    });
    assert_eq!(recorded, bare);
}

#[test]
fn a_signal_arrives_once_whether_sent_to_parlens_or_to_its_group() {
    let lab = Lab::new();
    lab.build_serial("count_signals");
    for send in [kill_process, kill_process_group] {
        for signal in [Signal::INT, Signal::TERM, Signal::USR1] {
            let job =
                lab.start(&format!("exec parlens run -- ./count_signals {}", signal.as_raw()));
            lab.wait_for_file("ready");
            send(job.pid(), signal).unwrap();
            let outcome = job.finish();
            assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(0), "1\n"), "{signal:?}");
            lab.run("rm ready");
        }
    }
}
