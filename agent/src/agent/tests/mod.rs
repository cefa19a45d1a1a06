//! The agent's decisions against real files, with the clock and the backends in the test's hands.

mod files;
mod identity;
mod model;
mod pressure;
mod reading;
mod rig;
mod rollback;
mod stage;
mod stored_state;
