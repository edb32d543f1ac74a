//! Polling files for changes.

use std::path::PathBuf;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Compares file contents, which also detects renames and the kubelet's symlink swap.
pub struct FileWatcher {
    paths: Vec<PathBuf>,
    /// The contents at the last reported change.
    reported: Vec<Option<Vec<u8>>>,
}

impl FileWatcher {
    /// Call this before first loading the files, so that no change is missed.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> FileWatcher {
        let mut watcher = FileWatcher { paths: paths.into_iter().cloned().collect(), reported: Vec::new() };
        watcher.reported = watcher.read_contents();
        watcher
    }

    /// A pipe, as from `<(...)` in a shell, can be read only once, so it is skipped.
    fn read_contents(&self) -> Vec<Option<Vec<u8>>> {
        self.paths.iter().map(|path| path.is_file().then(|| std::fs::read(path).ok()).flatten()).collect()
    }

    /// Waits for a change that is stable across two polls, because a partially written policy may be valid.
    pub async fn wait_for_change(&mut self) {
        let mut previous = self.reported.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current = self.read_contents();
            if current == previous && current != self.reported {
                return self.reported = current;
            }
            previous = current;
        }
    }
}
