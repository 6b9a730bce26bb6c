//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in a test or a handler must not make every later call panic too.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
