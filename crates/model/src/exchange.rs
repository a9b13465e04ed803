//! How the processes of a distributed analysis talk to each other.

/// All processes make the same calls in the same order, each from the thread that it started with.
pub trait Exchange {
    /// This process's position, below [`Self::count`].
    fn position(&self) -> usize;

    fn count(&self) -> usize;

    /// Gives `outgoing[k]` to process `k`, this one included, and returns what each gave to this one.
    /// It is called up to millions of times with a few bytes, and a few times with many megabytes.
    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

/// An analysis in one process.
pub struct Alone;

impl Exchange for Alone {
    fn position(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        outgoing
    }
}
