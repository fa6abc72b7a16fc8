//! Commands, shells and copies on a target.

#[cfg(target_os = "linux")]
pub mod copy;
#[cfg(target_os = "linux")]
pub mod cut_input;
#[cfg(unix)]
pub mod ecs_exec;
pub mod encryption;
#[cfg(target_os = "linux")]
pub mod fallbacks;
#[cfg(unix)]
pub mod once;
#[cfg(target_os = "linux")]
pub mod piped_command;
#[cfg(target_os = "linux")]
pub mod piped_script;
pub mod remote_command;
#[cfg(unix)]
pub mod shell;
