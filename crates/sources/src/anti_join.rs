//! Finds orphans between two sources. Keys are hash-partitioned into temporary files, which are joined one at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use hallmark_measure::{Measured, SAMPLE_LIMIT, Sample, SourceError, Value};
use hallmark_text::words;

/// Only one partition is in memory at a time.
const PARTITIONS: usize = 128;

pub struct CrossSourceAntiJoin {
    /// Each file has one line per key: first all the parent's, then the child's.
    partitions: Vec<BufWriter<File>>,
    hasher: RandomState,
    fault: Option<io::Error>,
}

impl CrossSourceAntiJoin {
    pub fn new() -> Result<Self, SourceError> {
        let partitions = (0..PARTITIONS).map(|_| tempfile::tempfile().map(BufWriter::new)).collect::<io::Result<_>>();
        Ok(Self { partitions: partitions.map_err(failure)?, hasher: RandomState::new(), fault: None })
    }

    /// All of the parent's keys come before any of the child's.
    pub fn add(&mut self, key: &[Value], is_parent: bool) {
        let text = serde_json::Value::from_iter(key.iter().map(key_text)).to_string();
        let partition = &mut self.partitions[self.hasher.hash_one(&text) as usize % PARTITIONS];
        if self.fault.is_none() {
            self.fault = writeln!(partition, "{}{text}", if is_parent { 'p' } else { 'c' }).err();
        }
    }

    pub fn orphans(self, noun: &str) -> Result<Measured, SourceError> {
        self.fault.map_or(Ok(()), Err).map_err(failure)?;
        let (mut total, mut first) = (0, BTreeMap::new());
        for partition in self.partitions {
            for (key, rows) in orphans_in(partition).map_err(failure)? {
                total += rows;
                first.insert(key, rows);
                if first.len() > SAMPLE_LIMIT {
                    first.pop_last();
                }
            }
        }
        let sample = |(key, rows): (String, u64)| {
            let cells: Vec<Option<String>> = serde_json::from_str(&key).unwrap_or_default();
            Sample {
                place: words::counted(rows, noun),
                values: cells.into_iter().map(|cell| cell.map_or(Value::Null, Value::Text)).collect(),
            }
        };
        Ok(Measured { samples: first.into_iter().map(sample).collect(), ..Value::count(total).into() })
    }
}

fn orphans_in(partition: BufWriter<File>) -> io::Result<HashMap<String, u64>> {
    let (mut file, mut parents, mut orphans) = (partition.into_inner()?, HashSet::new(), HashMap::new());
    file.rewind()?;
    for line in BufReader::new(file).lines() {
        match line?.split_at(1) {
            ("p", key) => _ = parents.insert(key.to_owned()),
            (_, key) if !parents.contains(key) => *orphans.entry(key.to_owned()).or_default() += 1,
            _ => {}
        }
    }
    Ok(orphans)
}

/// A key part as text. Equal numbers give equal text, whatever their type or scale.
fn key_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Number(_) | Value::Float(_) if let Some(number) = value.exact() => {
            Some(number.normalized().to_plain_string())
        }
        _ => Some(value.to_string()),
    }
}

fn failure(error: io::Error) -> SourceError {
    SourceError::Unreadable(format!("the keys cannot be kept in {}: {error}", std::env::temp_dir().display()))
}
