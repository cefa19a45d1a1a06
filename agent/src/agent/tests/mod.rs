//! The agent's decisions against real files, with the clock and the backends in the test's hands.

mod apps;
mod departure;
mod files;
mod flows;
mod gates;
mod globs;
mod identity;
mod links;
mod lookalikes;
mod mirror;
mod model;
mod model_app;
mod overlooked;
mod plain;
mod plain_identity;
mod pressure;
mod reading;
mod redaction;
mod rig;
mod rollback;
mod slow_disk;
mod stage;
mod stored_state;
