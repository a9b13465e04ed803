//! Neither a file system that stops answering nor a collector that stops running holds the program up.
//!
//! A named pipe in place of a file stalls whoever opens it, as a hung server would.

use crate::support::{Lab, Process, number, wait_until};
use rustix::process::Signal;

const NOISE: &str = "$MPIRUN -n 1 ./noise 2000000 ready go";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.build("noise");
    lab
}

fn wait_for_the_program_to_end(lab: &Lab) {
    wait_until("the program ends", || !lab.processes().iter().any(|it| it.name() == "noise"));
}

#[test]
fn a_stall_at_the_start_delays_only_the_writing() {
    let lab = lab();
    lab.run("mkdir run && mkfifo run/experiment.json");
    let job = lab.start(&format!("parlens run -o run -- {NOISE}"));
    lab.wait_for_file("ready");
    lab.run("touch go");
    wait_for_the_program_to_end(&lab);
    lab.run("echo 'not ours' >run/experiment.json");
    let outcome = job.finish();
    assert_eq!(outcome.stdout, "done\n");
    assert!(outcome.only_message().contains("does not answer"));
    assert_eq!(lab.report("run-2").whole().calls("MPI_Send"), 2_000_000);
}

#[test]
fn a_stall_that_never_ends_makes_the_closing_report_give_up() {
    let lab = lab();
    let job = lab.start(&format!("parlens run --profile -- {NOISE}"));
    lab.wait_for_file("ready");
    wait_until("totals are written", || !lab.files("parlens-run/nodes", ".totals").is_empty());
    lab.run("for file in parlens-run/nodes/*.totals; do mkfifo pipe && mv pipe $file; done");
    // A reader must stall on a pipe of its own, or it would wake the writer.
    lab.run("cd parlens-run/nodes && cp *.events other.events && mkfifo other.totals");
    lab.run("sleep 4 && touch go");
    let outcome = job.finish();
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(0), "done\n"));
    let messages = outcome.messages();
    assert!(messages.len() == 2 && messages[0].contains("does not answer"), "{messages:?}");
    assert!(messages[1].ends_with("finish with: parlens report parlens-run"));
}

#[test]
fn events_that_a_stopped_collector_has_no_room_for_are_counted() {
    let lab = lab();
    let job = lab.start(&format!("parlens run --sample-rate 0 -- {NOISE}"));
    lab.wait_for_file("ready");
    let collector = lab.processes().into_iter().find(Process::is_collector).unwrap();
    collector.signal(Signal::STOP);
    lab.run("touch go");
    wait_for_the_program_to_end(&lab);
    collector.signal(Signal::CONT);
    assert_eq!(job.finish().stdout, "done\n");

    let report = lab.report("parlens-run");
    let (kept, lost) = (report.calls("MPI_Send"), number(&report["lost_events"]) as u64);
    assert!(kept > 0 && lost > 0);
    // The exits of the other calls after the loop are lost too.
    assert!((4_000_000..4_000_010).contains(&(2 * kept + lost)), "{kept} kept, {lost} lost");
}
