//! Reads the change markers of tables, with one request for each source.

use std::collections::{BTreeMap, HashMap};

use hallmark_governance::Fqn;
use hallmark_measure::{ChangeMarker, TableName};
use hallmark_text::names;

use super::Sources;

/// By table key. `None` for a table that has no cheap marker. A table whose source is not watched, or did not answer,
/// is left out.
pub(crate) type Seen = HashMap<String, Option<ChangeMarker>>;

impl Sources {
    /// Also returns why each source that did not answer failed, by its folded name.
    pub(crate) async fn look(&self, tables: impl IntoIterator<Item = Fqn>) -> (Seen, HashMap<String, String>) {
        let (settings, mut seen, mut faults) = (self.settings(), Seen::new(), HashMap::new());
        for (name, tables) in by_source(tables) {
            let Some(source) = settings.source(&name).filter(|source| source.watch_interval().is_ok()) else {
                continue;
            };
            let (keys, tables): (Vec<_>, Vec<_>) = tables.into_iter().unzip();
            let (warehouse, spec) = (self.warehouse.clone(), source.spec.clone());
            let looked = tokio::task::spawn_blocking(move || warehouse.change_markers(&spec, &tables)).await;
            match looked.map_err(|error| error.to_string()).and_then(|markers| Ok(markers?)) {
                Ok(markers) => seen.extend(keys.into_iter().zip(markers)),
                Err(cause) => drop(faults.insert(name, settings.without_paths(&cause))),
            }
        }
        (seen, faults)
    }

    /// Text that is certain to change when one of these tables does, and at once. `None` unless each has such a marker.
    pub(crate) async fn exact_marker(&self, tables: &[Fqn]) -> Option<String> {
        let (settings, mut all) = (self.settings(), String::new());
        for (name, tables) in by_source(tables.iter().cloned()) {
            let (source, tables): (_, Vec<_>) = (settings.source(&name)?, tables.into_values().collect());
            let (warehouse, spec) = (self.warehouse.clone(), source.spec.clone());
            let markers =
                tokio::task::spawn_blocking(move || warehouse.exact_markers(&spec, &tables)).await.ok()?.ok()?;
            all += &format!("{} {:?}\n", source.url, markers.into_iter().collect::<Option<Vec<_>>>()?);
        }
        Some(all)
    }
}

/// By the folded name of their source, and then by key.
fn by_source(tables: impl IntoIterator<Item = Fqn>) -> BTreeMap<String, BTreeMap<String, TableName>> {
    let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
    for fqn in tables {
        let (key, Fqn { source, schema, table }) = (fqn.key(), fqn);
        all.entry(names::fold(&source)).or_default().entry(key).or_insert(TableName { schema, table });
    }
    all
}

/// A marker as it is stored. An engine's marker may be long.
pub(crate) fn stored(marker: &Option<ChangeMarker>) -> Option<String> {
    marker
        .as_ref()
        .map(|marker| if marker.text.len() > 64 { hallmark_proof::sha256(&marker.text) } else { marker.text.clone() })
}
