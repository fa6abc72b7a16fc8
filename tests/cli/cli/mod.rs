//! Commands, saved tunnels, and what is drawn on a terminal.

#[cfg(unix)]
mod display;
mod doctor;
mod eks_token;
mod exec;
#[cfg(unix)]
mod exec_signals;
mod failures;
#[cfg(unix)]
mod picker;
mod rds;
mod saved;
mod target_list;
mod team;
mod unused_settings;
