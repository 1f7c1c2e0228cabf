//! The containers that a node has reported ended, and has not been told to forget.

use crate::{
    collections::{Members, fetch},
    records::ContainerId,
};

/// Up to this many are kept in a plain list.
const FEW: usize = 64;

/// A set that is a list while it is short, since ids mostly leave in the order in which they came.
#[derive(Debug, Default)]
pub(super) struct Unforgotten {
    few: Vec<ContainerId>,
    /// Those for which the list had no room.
    more: Option<Box<Members<ContainerId>>>,
}

impl Unforgotten {
    pub(super) fn fetch(&self) {
        fetch(self.few.as_ptr(), 4 * size_of::<ContainerId>());
    }

    #[inline]
    pub(super) fn contains(&self, id: ContainerId) -> bool {
        // Numbers tell ids apart sooner than their other parts.
        let is_known = self.few.iter().any(|known| known.number() == id.number() && *known == id);
        is_known || self.more.as_ref().is_some_and(|more| more.contains(&id))
    }

    /// Returns whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, id: ContainerId) -> bool {
        if self.contains(id) {
            return false;
        }
        if self.few.len() == FEW {
            return self.more.get_or_insert_default().insert(id);
        }
        if self.few.capacity() == 0 {
            self.few.reserve(FEW / 4);
        }
        self.few.push(id);
        true
    }

    pub(super) fn remove_all(&mut self, ids: &[ContainerId]) {
        let in_order = self.few.iter().zip(ids).take_while(|(known, id)| known == id).count();
        self.few.drain(..in_order);
        for id in &ids[in_order..] {
            match self.few.iter().position(|known| known.number() == id.number() && known == id) {
                Some(index) => _ = self.few.remove(index),
                None => _ = self.more.as_mut().map(|more| more.remove(id)),
            }
        }
        self.more.take_if(|more| more.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::{ApplicationId, Timestamp};

    #[test]
    fn it_is_a_set_below_and_above_the_length_of_the_list() {
        let id =
            |number: u64| ApplicationId::new(Timestamp::ZERO, (number % 2) as u32).attempt(1).container(number / 2);
        let mut set = Unforgotten::default();
        assert!((0..200).all(|number| set.insert(id(number))));
        let gone = [0, 1, 2, 50, 7, 150, 999];
        set.remove_all(&gone.map(id));
        for number in 0..200 {
            assert_eq!(set.insert(id(number)), gone.contains(&number), "{number}");
        }
    }
}
