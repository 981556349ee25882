//! Finds a JSON file's columns. That takes a read of the whole file, since any row may be the first to have one.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use hallmark_text::names;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::rows;
use crate::Result;
use crate::formats::text::{Block, TextFile};

/// A file with more distinct keys than this uses its keys as data, and not as column names.
const MAX_KEYS: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileKeys {
    /// Whether the file is one array of rows.
    pub is_array: bool,
    pub names: Vec<String>,
    /// The position in `names` of each key. Keys that differ only in case are one column, unless a row has both.
    pub columns: HashMap<String, usize>,
    /// The notes on how the file was read.
    pub notes: Vec<String>,
}

/// A block's distinct keys, in order.
#[derive(Default)]
struct BlockKeys {
    keys: Vec<String>,
    /// In lower case, those that one row has in two spellings.
    together: HashSet<String>,
}

impl FileKeys {
    pub fn of(file: &TextFile) -> Result<Self> {
        // Each distinct key, and the position of the first key that equals it apart from case.
        let (mut keys, mut like, mut by_fold) = (Vec::new(), HashMap::new(), HashMap::new());
        let (mut blocks, mut together) = (file.blocks()?, HashSet::new());
        let is_array = file.blocks()?.first_character()? == Some('[');
        loop {
            let round =
                std::iter::from_fn(|| rows::next_block(&mut blocks, is_array)).take(16 * rayon::current_num_threads());
            let search = |(position, block): (usize, Result<Block>)| {
                (position, block.and_then(|block| BlockKeys::of(file, &block, is_array)))
            };
            let mut round: Vec<_> = round.enumerate().par_bridge().map(search).collect();
            if round.is_empty() {
                break;
            }
            round.sort_by_key(|(position, _)| *position);
            for (_, found) in round {
                let found = found?;
                for key in found.keys {
                    if !like.contains_key(&key) {
                        like.insert(key.clone(), *by_fold.entry(names::fold(&key)).or_insert(keys.len()));
                        keys.push(key);
                    }
                }
                together.extend(found.together.iter().map(|folded| by_fold[folded]));
                if keys.len() > MAX_KEYS {
                    return Err(file.error("it has over 20,000 different keys"));
                }
            }
        }
        let (mut names, mut columns) = (Vec::new(), HashMap::<_, usize>::new());
        for key in &keys {
            let merged = columns.get(&keys[like[key]]).copied().filter(|_| !together.contains(&like[key]));
            columns.insert(key.clone(), merged.unwrap_or(names.len()));
            names.extend(merged.is_none().then(|| key.clone()));
        }
        Ok(Self { is_array, names, columns, notes: file.notes.all() })
    }
}

impl BlockKeys {
    fn of(file: &TextFile, block: &Block, is_array: bool) -> Result<Self> {
        let (mut found, mut seen) = (Self::default(), HashSet::new());
        rows::each(file, block, is_array, |row| {
            if row.has_new_keys && found.keys.len() <= MAX_KEYS {
                found.keys.extend(row.keys.iter().filter(|key| seen.insert((*key).clone())).map(Cow::to_string));
                let mut spellings = HashMap::new();
                let clashing = row
                    .keys
                    .iter()
                    .filter(|key| spellings.insert(names::fold(key), *key).is_some_and(|other| other != *key));
                found.together.extend(clashing.map(|key| names::fold(key)));
            }
            Ok(())
        })?;
        Ok(found)
    }
}
