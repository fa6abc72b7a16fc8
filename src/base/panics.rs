//! Panics that are a library's way of refusing its input, and so are no bugs of ours.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};

thread_local! {
    static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Does `work`, and gives `None` if it panics. A panic on any other thread is still a bug.
pub fn catch<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    let was_expected = IS_EXPECTED.replace(true);
    let outcome = panic::catch_unwind(work);
    IS_EXPECTED.set(was_expected);
    outcome.ok()
}

/// Whether this thread is inside [`catch`]. The process's panic hook then lets the panic pass.
pub fn is_expected() -> bool {
    IS_EXPECTED.get()
}

#[cfg(test)]
mod tests {
    use super::{catch, is_expected};

    #[test]
    fn a_panic_is_expected_only_on_the_thread_that_catches_it_and_only_meanwhile() {
        assert_eq!(catch(is_expected), Some(true));
        assert_eq!(catch(|| std::thread::spawn(is_expected).join().unwrap()), Some(false));
        assert_eq!(catch(|| panic!("odd input")), None::<()>);
        assert!(!is_expected());
    }
}
