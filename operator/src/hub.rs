//! Where the operator's tasks meet: reports come in and wake pipelines, assignments go out and wake sessions.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use lockrise_api::SecretValues;
use lockrise_api::status::Timestamp;
use tokio::sync::{Notify, watch};

use crate::rollout::Assigned;
use crate::roster::Roster;

/// Every pipeline's assignment, by the pipeline's qualified name.
pub type Directory = BTreeMap<String, Arc<Assigned>>;

pub struct Hub {
    roster: Mutex<Roster>,
    wakers: Mutex<HashMap<String, Arc<Notify>>>,
    directory: watch::Sender<Directory>,
    secrets: watch::Sender<SecretValues>,
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

impl Hub {
    pub fn new() -> Self {
        let (wakers, directory, secrets) = Default::default();
        Self { roster: Mutex::new(Roster::new(now())), wakers, directory, secrets }
    }

    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notified whenever the pipeline's decision may have changed.
    pub fn waker(&self, pipeline: &str) -> Arc<Notify> {
        self.wakers().entry(pipeline.to_owned()).or_default().clone()
    }

    pub fn wake(&self, pipelines: &[String]) {
        let wakers = self.wakers();
        pipelines.iter().filter_map(|pipeline| wakers.get(pipeline)).for_each(|waker| waker.notify_one());
    }

    pub fn wake_all(&self) {
        self.wakers().values().for_each(|waker| waker.notify_one());
    }

    pub fn publish(&self, pipeline: &str, assigned: Assigned) {
        self.directory.send_if_modified(|directory| {
            let assigned = Arc::new(assigned);
            directory.insert(pipeline.to_owned(), assigned.clone()) != Some(assigned)
        });
    }

    /// Agents delete the pipeline's offsets.
    pub fn withdraw(&self, pipeline: &str) {
        self.wakers().remove(pipeline);
        self.directory.send_if_modified(|directory| directory.remove(pipeline).is_some());
    }

    pub fn directory(&self) -> watch::Receiver<Directory> {
        self.directory.subscribe()
    }

    /// Replaces every key of one Secret. A deleted one has none.
    pub fn set_secret(&self, name: &str, values: impl IntoIterator<Item = (String, Vec<u8>)>) {
        self.secrets.send_modify(|secrets| secrets.set_secret(name, values));
        self.wake_all();
    }

    pub fn secrets(&self) -> watch::Receiver<SecretValues> {
        self.secrets.subscribe()
    }

    fn wakers(&self) -> MutexGuard<'_, HashMap<String, Arc<Notify>>> {
        self.wakers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
