//! Every source of credentials, at the highest verbosity, with stderr searched for secrets.

#[cfg(unix)]
mod disks;
#[cfg(unix)]
mod interruptions;
mod login;
mod machines;
#[cfg(unix)]
mod mfa;
mod new_machine;
#[cfg(unix)]
mod offer;
mod process;
mod renewal;
mod roles;
mod session_names;
mod sso;
mod stale_keys;
