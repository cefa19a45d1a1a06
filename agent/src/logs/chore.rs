//! Work that waits for the disk, done away from the threads that notice writes and send them.

use std::sync::mpsc::{self, Receiver, TryRecvError};

/// A list of tasks that is worked through in order, on a thread of the runtime's. With no runtime it is done at once.
pub(super) struct Chore<T> {
    results: Option<Receiver<T>>,
}

impl<T: Send + 'static> Chore<T> {
    pub fn idle() -> Self {
        Self { results: None }
    }

    /// `tasks` is lazy: taking an item does its work.
    pub fn start(tasks: impl Iterator<Item = T> + Send + 'static) -> Self {
        let (sender, results) = mpsc::channel();
        let work = move || tasks.for_each(|result| drop(sender.send(result)));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(work)),
            Err(_) => work(),
        }
        Self { results: Some(results) }
    }

    /// As far as [`Self::results`] has seen.
    pub fn is_idle(&self) -> bool {
        self.results.is_none()
    }

    /// Those that have come in since the last call. With `wait`, all that are still to come.
    pub fn results(&mut self, wait: bool) -> Vec<T> {
        let mut results = Vec::new();
        while let Some(receiver) = &self.results {
            match if wait { receiver.recv().map_err(TryRecvError::from) } else { receiver.try_recv() } {
                Ok(result) => results.push(result),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => self.results = None,
            }
        }
        results
    }
}
