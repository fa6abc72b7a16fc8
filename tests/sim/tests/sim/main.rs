//! The simulator's own tests, made with a client that does only what each test tells it to.

mod apis;
mod client;
mod habits;
#[cfg(unix)]
mod programs;
mod recordings;
mod rules;
