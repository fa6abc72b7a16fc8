//! The built binary against the simulator.

mod back_pressure;
mod background;
mod clean_ends;
mod demo;
mod eks_token;
mod encryption;
mod ends;
mod exec;
mod failures;
mod forward;
mod instance_connect;
mod kubeconfig;
mod logins;
mod network;
mod plugin;
mod plugin_install;
mod pool;
mod profiles;
mod rds;
mod remote_command;
mod replacing;
mod resuming;
mod role_cache;
mod shell;
mod stdio;
mod terraform;
