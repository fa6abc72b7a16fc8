//! The built binary against the simulator.

mod architecture;
mod aws_cli;
mod back_pressure;
mod background;
mod callers;
mod certificates;
mod charges;
mod clean_ends;
#[cfg(target_os = "linux")]
mod copy;
#[cfg(target_os = "linux")]
mod cut_input;
mod delivery;
#[cfg(unix)]
mod demo;
mod dialer;
#[cfg(unix)]
mod display;
mod doctor;
#[cfg(unix)]
mod ecs_exec;
mod eks_token;
mod encryption;
mod ends;
mod exec;
#[cfg(unix)]
mod exec_signals;
mod failures;
#[cfg(target_os = "linux")]
mod fallbacks;
mod forward;
mod global_flags;
mod half_close;
mod health;
mod instance_connect;
mod kubeconfig;
mod kubeconfig_files;
#[cfg(unix)]
mod left_as_found;
mod limits;
mod logging;
mod logins;
mod manual;
mod network;
#[cfg(unix)]
mod once;
mod own_proxy;
#[cfg(unix)]
mod picker;
#[cfg(target_os = "linux")]
mod piped_command;
#[cfg(target_os = "linux")]
mod piped_script;
mod plugin;
mod plugin_install;
mod pool;
mod profiles;
mod provider;
mod proxy;
mod quotas;
mod rds;
mod released;
mod remote_command;
mod remote_hosts;
mod replacing;
mod replies;
mod resuming;
mod role_cache;
mod round_trips;
mod saved;
mod schedules;
mod sharing;
#[cfg(unix)]
mod shell;
mod sinks;
mod ssh_setup;
#[cfg(unix)]
mod state_folder;
mod stdio;
mod storms;
mod target_list;
mod targets;
mod team;
mod terraform;
mod unused_settings;
#[cfg(unix)]
mod worker;
