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
mod plugin;
mod plugin_install;
mod profiles;
mod remote_command;
mod network;
mod rds;
mod replacing;
mod resuming;
mod role_cache;
mod shell;
mod stdio;
mod terraform;
