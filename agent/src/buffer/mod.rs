//! The disk buffer: one preallocated file of blocks, shared by every sink.
//!
//! The file holds only entries. Which blocks make which entry, and its checksum, is stored with the offsets, so an
//! entry exists exactly when the offsets have moved past its records, and draining writes nothing here.

mod disk;
mod space;
mod writer;

pub use self::disk::Disk;
pub use self::space::Extent;
pub use self::writer::Writer;

#[cfg(test)]
mod tests;
