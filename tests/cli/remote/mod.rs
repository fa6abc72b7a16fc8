//! Commands, shells and copies on a target.

#[cfg(target_os = "linux")]
mod copy;
#[cfg(target_os = "linux")]
mod cut_input;
#[cfg(unix)]
mod ecs_exec;
mod encryption;
#[cfg(target_os = "linux")]
mod fallbacks;
#[cfg(target_os = "linux")]
mod fleet;
#[cfg(unix)]
mod once;
#[cfg(target_os = "linux")]
mod piped_command;
#[cfg(target_os = "linux")]
mod piped_script;
mod remote_command;
#[cfg(unix)]
mod shell;
