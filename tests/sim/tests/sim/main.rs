//! The simulator's own tests, made with a client that does only what each test tells it to.

mod apis;
mod client;
mod habits;
mod recordings;
mod rules;
