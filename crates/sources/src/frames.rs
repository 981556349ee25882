//! Checks and drafts for tables in memory.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hallmark_contract::Contract;
use hallmark_contract::draft::Draft;
use hallmark_measure::{Mask, SourceError, TableRequest};
use hallmark_scan::{Files, Frame, Options, Place};
use hallmark_text::{names, words};

use crate::federation::{Route, Router};
use crate::{Federation, Result, failure};

impl Federation {
    /// Reads the contract's own tables from these frames, and a table that it refers to too, if it is among them.
    /// A frame named "" is the contract's only table.
    pub fn with_frames(self, contract: &Contract, mut frames: BTreeMap<String, Frame>) -> Result<Self> {
        let described: Vec<_> = contract.described().map(|(_, table)| table).collect();
        for table in &described {
            let is_meant = |name: &&String| match name.as_str() {
                "" => described.len() == 1,
                name => [&table.name, &table.physical_name].iter().any(|own| names::fold(own) == names::fold(name)),
            };
            let frame = frames.keys().find(is_meant).map(|name| frames[name].clone()).ok_or_else(|| {
                let all = words::quoted(described.iter().map(|table| &table.name));
                failure(format!("the contract describes {all}; give a dict with a table for each name"))
            })?;
            frames.insert(table.physical_name.clone(), frame);
        }
        let router = move |others: &Router, wanted: &TableRequest| match place(&frames, wanted) {
            Ok(place) => vec![Ok(Route::Files(place))],
            Err(missing) => {
                let has_no_place = |route: &Result<Route>| matches!(route, Err(SourceError::Unsupported(_)));
                others(wanted)
                    .into_iter()
                    .map(|route| if has_no_place(&route) { Err(missing.clone()) } else { route })
                    .collect()
            }
        };
        Ok(self.rerouted(|others| Box::new(move |wanted| router(&others, wanted))))
    }
}

pub fn draft_frames(frames: BTreeMap<String, Frame>, options: Options, now: DateTime<Utc>) -> Result<String> {
    let tables: Vec<_> = frames.keys().cloned().collect();
    let mut files = Files::new(Box::new(move |wanted| place(&frames, wanted)), options);
    let draft = Draft { name: &tables.join("_"), server: None, mask: &Mask::default(), home: "" };
    let (contract, faults) = hallmark_contract::draft::draft(&mut files, &draft, &tables, now)?;
    faults.into_iter().next().map_or(Ok(contract), |(_, cause)| Err(cause))
}

fn place(frames: &BTreeMap<String, Frame>, wanted: &TableRequest) -> Result<Place> {
    let by_fold =
        || frames.iter().find(|(name, _)| names::fold(name) == names::fold(&wanted.name)).map(|(_, frame)| frame);
    let missing = || SourceError::NotFound(format!("there is no table `{}`; give a dict that has it too", wanted.name));
    let frame = frames.get(&wanted.name).or_else(by_fold).ok_or_else(missing)?;
    Ok(Place { frame: Some(frame.clone()), ..Place::at(&wanted.name) })
}
