//! The Lockrise agent: reads telemetry, runs pipelines over it, and delivers it.

pub mod admin;
pub mod cluster;
pub mod control;
pub mod sink;
