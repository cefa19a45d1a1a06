//! Lockrise.
