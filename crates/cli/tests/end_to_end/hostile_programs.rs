//! Programs that leave a recorder no slack run as they do without it, and are recorded to their end.

use crate::support::Lab;

macro_rules! cases {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

cases!(
    pending_cancellation,
    small_thread_stack,
    small_signal_stack,
    large_handler,
    waiting_for_the_sampling_signal,
    taking_the_lowest_descriptor,
    jumping_out_of_the_recorder,
    fork_without_handlers
);

fn check(case: &str) {
    let lab = Lab::new();
    // Lazy binding alone would take 3 kB of a small stack.
    lab.compile("gcc -Wl,-z,now", "hostile");
    lab.run(&format!("./hostile {case}"));
    let report = lab.record(&format!("parlens run -- ./hostile {case}"));
    assert_eq!(report.calls("sleep"), 3);
    assert_eq!(report.calls("usleep"), u64::from(case == "small_thread_stack"));
}
