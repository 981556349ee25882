//! Collections whose copies share all but the parts that they change, so that a small write to a large one is quick.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

const CHUNK: usize = 256;

/// A map in 256 parts, by a hash of its keys. It has no order.
#[derive(Clone)]
pub struct SharingMap<V>(Arc<[Part<V>; 256]>);

type Part<V> = Arc<HashMap<Arc<str>, V>>;

#[derive(Clone)]
pub(crate) struct SharingVec<T>(Vec<Arc<Vec<T>>>);

impl<V: Clone> SharingMap<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.0[part_of(key)].get(key)
    }

    /// A key that takes no room of its own, if the map has it.
    pub fn share_key(&self, key: &str) -> Arc<str> {
        self.0[part_of(key)].get_key_value(key).map_or_else(|| key.into(), |(own, _)| own.clone())
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: Arc<str>, value: V) -> Option<V> {
        Arc::make_mut(&mut Arc::make_mut(&mut self.0)[part_of(&key)]).insert(key, value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().flat_map(|part| part.keys())
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().flat_map(|part| part.values())
    }
}

impl<V> Default for SharingMap<V> {
    fn default() -> Self {
        let empty = Part::default();
        Self(Arc::new(std::array::from_fn(|_| empty.clone())))
    }
}

impl<V: Clone> FromIterator<(Arc<str>, V)> for SharingMap<V> {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, V)>>(all: I) -> Self {
        let mut map = Self::default();
        all.into_iter().for_each(|(key, value)| _ = map.insert(key, value));
        map
    }
}

impl<V> Index<&Arc<str>> for SharingMap<V> {
    type Output = V;

    fn index(&self, key: &Arc<str>) -> &V {
        &self[&**key]
    }
}

impl<V> Index<&str> for SharingMap<V> {
    type Output = V;

    fn index(&self, key: &str) -> &V {
        &self.0[part_of(key)][key]
    }
}

impl<T: Clone> SharingVec<T> {
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * CHUNK + last.len())
    }

    pub fn push(&mut self, item: T) {
        match self.0.last_mut().filter(|last| last.len() < CHUNK) {
            Some(last) => Arc::make_mut(last).push(item),
            None => self.0.push(Arc::new(vec![item])),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|chunk| chunk.iter())
    }
}

impl<T> Default for SharingVec<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> FromIterator<T> for SharingVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut items = Self::default();
        all.into_iter().for_each(|item| items.push(item));
        items
    }
}

impl<T> Index<usize> for SharingVec<T> {
    type Output = T;

    fn index(&self, position: usize) -> &T {
        &self.0[position / CHUNK][position % CHUNK]
    }
}

impl<T: Clone> IndexMut<usize> for SharingVec<T> {
    fn index_mut(&mut self, position: usize) -> &mut T {
        &mut Arc::make_mut(&mut self.0[position / CHUNK])[position % CHUNK]
    }
}

fn part_of(key: &str) -> usize {
    key.bytes().fold(0, |hash: u8, byte| hash.wrapping_mul(31).wrapping_add(byte)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_a_copy_of_a_list_leaves_the_original_and_copies_only_its_chunks() {
        let old: SharingVec<_> = (0..1024).collect();
        let mut new = old.clone();
        new[256] = 0;
        new.push(1024);
        assert!(old.iter().copied().eq(0..1024));
        assert_eq!((old.len(), new.len(), new[255], new[256], new[1024]), (1024, 1025, 255, 0, 1024));
        let shared: Vec<_> = old.0.iter().zip(&new.0).map(|(old, new)| Arc::ptr_eq(old, new)).collect();
        assert_eq!(shared, [true, false, true, true]);
    }

    #[test]
    fn a_change_to_a_copy_of_a_map_leaves_the_original_and_copies_only_its_part() {
        let old: SharingMap<_> = (0..5000).map(|number| (format!("lake.sales.t{number}").into(), number)).collect();
        let mut new = old.clone();
        assert_eq!(new.insert("lake.sales.t7".into(), 0), Some(7));
        assert_eq!((old.get("lake.sales.t7"), new.get("lake.sales.t7"), new.get("t7")), (Some(&7), Some(&0), None));
        assert_eq!((old.values().count(), new.keys().count()), (5000, 5000));
        let copied = old.0.iter().zip(&*new.0).filter(|(old, new)| !Arc::ptr_eq(old, new));
        assert!(copied.map(|(own, _)| own.len()).sum::<usize>() < 100);
    }
}
