//! Random copies and commands, whose results are compared with those of real scp and ssh.
//!
//! They must run as root, which can give files away and be another user. A seed decides all of a case but the timing
//! of its processes. To run other seeds than the usual few, or one that failed:
//!
//! ```sh
//! SSM_TUNNEL_SEEDS=0..2000 tests/interop/run differential
//! SSM_TUNNEL_SEEDS=417 tests/interop/run differential::copy::a_copy_leaves
//! ```

mod account;
mod command;
mod copy;
mod data;
mod mishap;
mod seeds;
mod site;
mod snapshot;
mod tools;
