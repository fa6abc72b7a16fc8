//! Linux and macOS.

pub mod channel;
pub mod child;
pub mod file_status;
pub mod files;
pub mod input;
pub mod lock_file;
mod open_files;
pub mod output;
pub mod presence;
pub mod process;
mod signals;
mod socket;
pub mod stop;
pub mod terminal;
pub mod wake;
pub mod words;
pub mod worker;

pub use open_files::{open_file_limit, raise_open_file_limit};
pub use socket::{acknowledge_promptly, set_low_water_mark};

/// Whether the system's store may lack a public root certificate until the system itself has needed it.
pub const FETCHES_ROOTS_ON_DEMAND: bool = false;

/// Whether the system's ssh has `ControlMaster`.
pub const SSH_SHARES_CONNECTIONS: bool = true;

/// Keeps a static glibc from loading the host's NSS modules, which belong to another glibc and can crash
/// ours. The `files` and `dns` services are built in. Call this before any other thread starts.
pub fn use_built_in_resolver() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both arguments are static C strings, and no look-up is running.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
