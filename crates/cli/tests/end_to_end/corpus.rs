//! Programs that Score-P has also measured. The corpus is not ours to ship, so it is optional.

use crate::support::Lab;

/// One of Scalasca's totals for the whole run.
fn total(totals: &str, metric: &str) -> u64 {
    let mut rows = totals.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    rows.find(|row| row[0] == metric).unwrap()[1].parse::<f64>().unwrap() as u64
}

#[test]
fn messages_agree_with_scalasca() {
    let Ok(corpus) = std::env::var("PARLENS_CORPUS") else { return };
    for name in ["late_sender", "nonblocking_waitall", "wrong_order", "delay_chain"] {
        let (lab, folder) = (Lab::new(), format!("{corpus}/scalasca/{name}"));
        lab.run(&format!("$MPICC -g -O1 {folder}/program.c -o program"));
        let header = lab.run(&format!("grep -o -m1 '[0-9]* ranks' {folder}/program.c")).stdout;
        let ranks = header.split(' ').next().unwrap();
        let report = lab.record(&format!("parlens run -- $MPIRUN -n {ranks} ./program"));

        let totals = std::fs::read_to_string(format!("{folder}/totals.txt")).unwrap();
        let expected = ["comms_send", "bytes_sent"].map(|metric| total(&totals, metric));
        assert_eq!(report.messages(), expected, "{name}");
    }
}
