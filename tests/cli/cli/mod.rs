//! Commands, saved tunnels, and what is drawn on a terminal.

#[cfg(unix)]
mod display;
mod doctor;
mod eks_token;
mod exec;
#[cfg(unix)]
mod exec_signals;
mod failures;
mod first_guesses;
#[cfg(unix)]
mod picker;
mod projects;
mod rds;
mod saved;
mod target_list;
mod team;
mod unused_settings;
