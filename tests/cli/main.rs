//! The built binary against the simulator.

mod back_pressure;
mod background;
mod clean_ends;
mod demo;
mod eks_token;
mod ends;
mod exec;
mod failures;
mod forward;
mod kubeconfig;
mod logins;
mod plugin;
mod plugin_install;
mod profiles;
mod replacing;
mod resuming;
mod role_cache;
mod stdio;
mod terraform;
