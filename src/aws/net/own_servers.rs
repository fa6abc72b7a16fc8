//! The names of the servers that this process has called.
//!
//! A transparent tunnel may route them, as `*.amazonaws.com` does, but it can't be its own way to AWS. A look-up
//! carries no sign of who made it, so these names resolve as before for every program.

use std::collections::BTreeSet;

use parking_lot::Mutex;

static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) fn add(host: &str) {
    NAMES.lock().insert(host.trim_end_matches('.').to_ascii_lowercase());
}

/// Whether a name is among them. It must be in lower case, with no final dot.
pub fn include(name: &str) -> bool {
    NAMES.lock().contains(name)
}
