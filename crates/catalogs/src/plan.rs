//! The difference between the tags that a table has and those that it should have.

use hallmark_governance::Fqn;

use crate::{Retagging, SqlCatalog, TagSet, Tagged, Tags};

pub struct Plan {
    pub fqn: Fqn,
    pub change: Retagging,
    /// The tags that Hallmark wrote, or may treat as if it had. It removes no others.
    pub written: TagSet,
    wanted: Tags,
    status_tags: &'static [&'static str],
}

impl Plan {
    pub fn new(catalog: &dyn SqlCatalog, fqn: Fqn, table: Tagged, wanted: Tags, mut written: TagSet) -> Self {
        written.extend(catalog.claimed(&fqn, &table.tags, &wanted));
        let set = wanted.clone().into_iter().filter(|(tag, value)| table.tags.get(tag) != Some(value)).collect();
        let stale =
            table.tags.clone().into_iter().filter(|pair| !wanted.contains_key(&pair.0) && written.contains(pair));
        let unset = stale.map(|(tag, _)| tag).collect();
        Self { fqn, change: Retagging { table, set, unset }, wanted, written, status_tags: catalog.status_tags() }
    }

    pub fn has_changes(&self) -> bool {
        !self.change.set.is_empty() || !self.change.unset.is_empty()
    }

    /// Whether the catalog will go on saying `certified` in a tag that someone else wrote.
    pub fn leaves_foreign_mark(&self) -> bool {
        let stays = |tag: &&str| !self.wanted.contains_key(*tag) && self.change.unset.iter().all(|gone| gone != tag);
        let says_certified =
            |tag: &str| self.change.table.tags.get(tag).is_some_and(|value| value.eq_ignore_ascii_case("certified"));
        self.status_tags.iter().copied().filter(stays).any(says_certified)
    }

    /// All the tags that Hallmark may own while the change is made. Hallmark adopts a status tag that already has the
    /// wanted value, so that an imported tag is removed when the badge is.
    pub fn written_during(&self) -> TagSet {
        let taken_over = self.wanted.clone().into_iter().filter(|(tag, _)| self.status_tags.contains(&tag.as_str()));
        self.written.iter().cloned().chain(self.change.set.clone()).chain(taken_over).collect()
    }

    /// Hallmark owns the status tags while it publishes any tag, so a status that is restored by hand is removed again.
    pub fn written_after(&self) -> TagSet {
        let stays = |(tag, value): &(String, String)| {
            self.wanted.get(tag) == Some(value) || (self.status_tags.contains(&tag.as_str()) && !self.wanted.is_empty())
        };
        self.written_during().into_iter().filter(stays).collect()
    }
}
