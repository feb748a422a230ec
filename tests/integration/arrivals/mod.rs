//! How files arrive, and when they count as finished.

mod early_reads;
mod events;
mod markers;
mod selection;
mod watches;
