//! The kernel's interfaces to sound cards and to IIO devices. `qsc probe` asks through them, and executables read.

#[cfg(any(feature = "alsa", test))]
pub mod alsa;
#[cfg(any(feature = "iio", test))]
pub mod iio;
mod storage;

pub use storage::Storage;

/// Joins `items` as a sentence does.
fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        None => "none".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// The names in a folder of the kernel's, in order. One that is missing has none.
fn entries(folder: &std::path::Path) -> Vec<String> {
    let found = folder.read_dir().into_iter().flatten().flatten();
    let names: std::collections::BTreeSet<String> =
        found.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.into_iter().collect()
}
