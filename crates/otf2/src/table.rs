//! Values by a definition's number. Most tools count from 0, and some use numbers near 2^30.

use rustc_hash::FxHashMap;

pub struct Table<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<u64, T>,
    insertions: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: FxHashMap::default(), insertions: 0 }
    }
}

impl<T> Table<T> {
    /// A later definition replaces an earlier one.
    pub fn insert(&mut self, number: impl Into<u64>, value: T) {
        let number = number.into();
        self.insertions += 1;
        if number > 2 * self.insertions + 64 {
            return drop(self.sparse.insert(number, value));
        }
        let position = number as usize;
        self.dense.resize_with(self.dense.len().max(position + 1), || None);
        self.dense[position] = Some(value);
    }

    #[inline(always)]
    pub fn get(&self, number: impl Into<u64>) -> Option<&T> {
        let number = number.into();
        match self.dense.get(number as usize) {
            Some(Some(value)) => Some(value),
            _ if self.sparse.is_empty() => None,
            _ => self.sparse.get(&number),
        }
    }
}

impl<N: Into<u64>, T> FromIterator<(N, T)> for Table<T> {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(entries: I) -> Self {
        let mut table = Self::default();
        entries.into_iter().for_each(|(number, value)| table.insert(number, value));
        table
    }
}
