//! Taking in claims one at a time.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Entry, Graph, Place, solve};
use crate::{Claim, Name, Naming};

/// A new graph that packs each claim as it comes. To hold them all unpacked first would leave the heap full of holes.
pub struct Builder {
    empty: Graph,
    batch: Batch,
}

/// Claims that are to go into a graph together.
#[derive(Default)]
pub(super) struct Batch {
    entries: Vec<Arc<Entry>>,
    places: HashMap<Arc<str>, Arc<Place>>,
}

impl Builder {
    pub fn new(naming: Naming) -> Self {
        Self { empty: Graph::new(naming), batch: Batch::default() }
    }

    pub fn add(&mut self, subject: String, claim: Claim) {
        self.batch.add(&self.empty, subject, claim);
    }

    /// Links and traces them all at once, which takes seconds in a large estate.
    pub fn build(self) -> Graph {
        self.batch.onto(&self.empty)
    }
}

impl Batch {
    pub fn add(&mut self, base: &Graph, subject: String, claim: Claim) {
        let shared = |name: &Name| {
            let place = Place::new(name, &base.naming);
            let known = base.node(&place.key).into_iter().flat_map(|node| &node.places);
            known.chain(self.places.get(&place.label)).find(|own| ***own == place).cloned().unwrap_or_else(|| {
                let place = Arc::new(place);
                self.places.insert(place.label.clone(), place.clone());
                place
            })
        };
        self.entries.push(Entry::new(subject.into(), claim, shared).into());
    }

    pub fn onto(self, base: &Graph) -> Graph {
        drop(self.places);
        let (mut graph, touched) = base.linked(self.entries);
        solve::trace(&mut graph, touched, base);
        graph
    }
}
