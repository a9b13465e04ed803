//! Turns runs into numbers.

use std::path::Path;
use std::{array, fs};

use anyhow::{Context, Result};

/// The median of each figure over the runs, of which there must be at least one.
pub fn medians<const FIGURES: usize>(runs: &[[f64; FIGURES]]) -> [f64; FIGURES] {
    array::from_fn(|figure| {
        let mut values: Vec<_> = runs.iter().map(|run| run[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    })
}

/// The sum of the sizes of all files under a folder.
pub fn folder_bytes(folder: &Path) -> Result<f64> {
    let mut bytes = 0.0;
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let metadata = entry.metadata()?;
        bytes +=
            if metadata.is_dir() { folder_bytes(&entry.path())? } else { metadata.len() as f64 };
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_has_its_own_median() {
        assert_eq!(medians(&[[9.0, 2.0], [1.0, 3.0], [2.0, 7.0]]), [2.0, 3.0]);
        assert_eq!(medians(&[[4.0], [1.0], [90.0], [2.0]]), [3.0]);
    }

    #[test]
    fn size_includes_nested_folders() -> Result<()> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("inner"))?;
        fs::write(folder.path().join("a"), "123")?;
        fs::write(folder.path().join("inner/b"), "45")?;
        assert_eq!(folder_bytes(folder.path())?, 5.0);
        Ok(())
    }
}
