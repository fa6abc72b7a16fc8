//! Commands, saved tunnels, and what is drawn on a terminal.

#[cfg(unix)]
pub mod display;
pub mod doctor;
pub mod eks_token;
pub mod exec;
#[cfg(unix)]
pub mod exec_signals;
pub mod failures;
#[cfg(unix)]
pub mod picker;
pub mod rds;
pub mod saved;
pub mod target_list;
pub mod team;
pub mod unused_settings;
