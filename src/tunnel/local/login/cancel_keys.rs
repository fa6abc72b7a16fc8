//! The keys with which a port's clients may cancel their queries.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

/// How many keys are kept after their connections have ended. A query can outlive its connection.
const MAX_ENDED: usize = 1024;

/// A handle to a table of keys, each with what the database needs for it.
pub struct CancelKeys<K, V>(Arc<Mutex<Table<K, V>>>);

struct Table<K, V> {
    values: HashMap<K, V>,
    /// The keys whose connections have ended, oldest first.
    ended: VecDeque<K>,
}

/// A key's place among those of open connections.
pub struct OpenKey<K: Hash + Eq + Clone, V> {
    keys: CancelKeys<K, V>,
    key: K,
}

impl<K: Hash + Eq + Clone, V: Clone> CancelKeys<K, V> {
    pub fn insert(&self, key: K, value: V) -> OpenKey<K, V> {
        self.0.lock().values.insert(key.clone(), value);
        OpenKey { keys: self.clone(), key }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.0.lock().values.get(key).cloned()
    }
}

impl<K, V> Default for CancelKeys<K, V> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Table { values: HashMap::new(), ended: VecDeque::new() })))
    }
}

impl<K, V> Clone for CancelKeys<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Hash + Eq + Clone, V> Drop for OpenKey<K, V> {
    fn drop(&mut self) {
        let Table { values, ended } = &mut *self.keys.0.lock();
        ended.push_back(self.key.clone());
        if ended.len() > MAX_ENDED
            && let Some(oldest) = ended.pop_front()
        {
            values.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_key_stays_and_only_the_latest_ended_ones_do() {
        let keys = CancelKeys::default();
        let _open = keys.insert(0, ());
        for key in 1..=MAX_ENDED + 1 {
            keys.insert(key, ());
        }
        assert_eq!([0, 1, 2].map(|key| keys.get(&key)), [Some(()), None, Some(())]);
    }
}
