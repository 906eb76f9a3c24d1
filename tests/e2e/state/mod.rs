//! The state when its surroundings go wrong: the clock, its files, its disk and other processes.

mod clock;
mod files;
mod sizes;
