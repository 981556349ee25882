//! Parses OpenLineage events and merges those of one run. Order and duplicates do not affect the result.

mod facets;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::{DateTime, SubsecRound, Utc};
use hallmark_measure::spelling;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Name, each, members, text};

/// In lifecycle order, which breaks ties between events with the same time.
const TYPES: [&str; 6] = ["START", "RUNNING", "OTHER", "COMPLETE", "ABORT", "FAIL"];
const MAX_NAME_BYTES: usize = 4096;

/// The merged events of one run. Job events and dataset events are treated as runs too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The job or dataset that it is about.
    pub subject: String,
    pub id: String,
    kind: Kind,
    job: String,
    /// The time of its newest event.
    pub at: DateTime<Utc>,
    completed_at: Option<DateTime<Utc>>,
    /// The types of its events.
    types: BTreeSet<String>,
    facets: Facets,
    inputs: BTreeMap<Name, Facets>,
    outputs: BTreeMap<Name, Facets>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Run,
    Job,
    Dataset,
}

/// The newest value of each facet that Hallmark uses.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Facets(BTreeMap<String, (Stamp, Value)>);

/// An event's time in microseconds, and the position of its type.
type Stamp = (i64, usize);

impl Run {
    /// Parses one event. Only the fields that the graph needs are required, since real producers omit many.
    pub fn of_event(event: &Value) -> Result<Self, String> {
        if !event.is_object() {
            return Err("an event is a JSON object".to_owned());
        }
        let at = text(&event["eventTime"]).and_then(|text| spelling::timestamp(text.trim(), None, chrono_tz::Tz::UTC));
        let at = at.ok_or("`eventTime` must be a time, such as 2026-03-10T06:00:00Z")?.trunc_subsecs(6);
        let position = match &event["eventType"] {
            Value::Null => Some(2),
            given => TYPES.iter().position(|known| text(given).is_some_and(|given| known.eq_ignore_ascii_case(given))),
        };
        let stamp = (
            at.timestamp_micros(),
            position.ok_or_else(|| format!("`eventType` must be one of {}", TYPES.join(", ")))?,
        );
        let datasets = |key: &str| match &event[key] {
            Value::Null => Ok(BTreeMap::new()),
            Value::Array(all) => datasets(key, all, stamp),
            _ => Err(format!("`{key}` must be a list")),
        };
        let (kind, id) = match (&event["run"], &event["job"], &event["dataset"]) {
            (Value::Null, Value::Null, Value::Null) => return Err("an event has a `job` or a `dataset`".to_owned()),
            (Value::Null, Value::Null, _) => (Kind::Dataset, String::new()),
            (Value::Null, ..) if !event["eventType"].is_null() => {
                return Err("an event with an `eventType` needs `run.runId`".to_owned());
            }
            (Value::Null, ..) => (Kind::Job, at.to_rfc3339()),
            (run, ..) => (Kind::Run, name_in(run, "run", "runId")?.to_lowercase()),
        };
        let (job, outputs) = match kind {
            Kind::Dataset => (
                name_of(&event["dataset"], "dataset")?.to_string(),
                self::datasets("dataset", std::slice::from_ref(&event["dataset"]), stamp)?,
            ),
            _ => (
                format!("{}/{}", name_in(&event["job"], "job", "namespace")?, name_in(&event["job"], "job", "name")?),
                datasets("outputs")?,
            ),
        };
        Ok(Self {
            subject: format!("{} {job}", ["run", "job", "dataset"][kind as usize]),
            id,
            kind,
            job,
            at,
            completed_at: (kind != Kind::Run || TYPES[stamp.1] == "COMPLETE").then_some(at),
            types: [TYPES[stamp.1].to_owned()].into(),
            facets: Facets::of(&event["job"], stamp),
            inputs: datasets("inputs")?,
            outputs,
        })
    }

    /// Merges in other events of the same run.
    pub fn merge(&mut self, other: Self) {
        (self.at, self.completed_at) = (self.at.max(other.at), self.completed_at.max(other.completed_at));
        self.types.extend(other.types);
        self.facets.merge(other.facets);
        for (known, others) in [(&mut self.inputs, other.inputs), (&mut self.outputs, other.outputs)] {
            others.into_iter().for_each(|(name, facets)| known.entry(name).or_default().merge(facets));
        }
    }

    /// Whether its `START` event has come.
    pub fn has_started(&self) -> bool {
        self.types.contains("START")
    }

    /// The links that it would add to the graph, beyond one for each dataset that it lists.
    pub fn fan_out(&self) -> u64 {
        let outputs = self.outputs.len() + each(&self.facets.get("lineage")["entries"]).count();
        (self.inputs.len().saturating_sub(1) as u64).saturating_mul(outputs.saturating_sub(1) as u64)
    }

    /// How many datasets the run names, including those in its facets.
    pub fn named_datasets(&self) -> u64 {
        let all = self.inputs.values().chain(self.outputs.values()).chain([&self.facets]);
        let (mut waiting, mut named): (Vec<_>, HashSet<_>) =
            (all.flat_map(|facets| facets.0.values()).map(|(_, facet)| facet).collect(), HashSet::new());
        while let Some(value) = waiting.pop() {
            named.extend(text(&value["namespace"]).zip(text(&value["name"])));
            waiting.extend(
                each(value)
                    .chain(members(value).map(|(_, member)| member))
                    .filter(|inner| inner.is_object() || inner.is_array()),
            );
        }
        named.len().max(self.inputs.len() + self.outputs.len()) as u64
    }

    /// Whether it is a run that has written its outputs.
    pub fn has_written(&self) -> bool {
        self.kind == Kind::Run && self.completed_at.is_some() && !self.has_failed()
    }

    fn has_failed(&self) -> bool {
        self.types.contains("FAIL") || self.types.contains("ABORT")
    }
}

impl Facets {
    fn of(owner: &Value, stamp: Stamp) -> Self {
        let all = ["facets", "inputFacets", "outputFacets"].into_iter().flat_map(|key| members(&owner[key]));
        let useful = all.filter(|(name, _)| facets::USED.contains(&name.as_str()));
        Self(
            useful
                .map(|(name, facet)| {
                    (name.clone(), (stamp, if facet["_deleted"] == true { Value::Null } else { facet.clone() }))
                })
                .collect(),
        )
    }

    fn merge(&mut self, other: Self) {
        for (name, (stamp, facet)) in other.0 {
            let is_newer = |(known, old): &(Stamp, Value)| {
                stamp.cmp(known).then_with(|| facet.to_string().cmp(&old.to_string())).is_gt()
            };
            if self.0.get(&name).is_none_or(is_newer) {
                self.0.insert(name, (stamp, facet));
            }
        }
    }

    fn get(&self, name: &str) -> &Value {
        self.0.get(name).map_or(&Value::Null, |(_, facet)| facet)
    }
}

fn datasets(key: &str, all: &[Value], stamp: Stamp) -> Result<BTreeMap<Name, Facets>, String> {
    let mut found = BTreeMap::<_, Facets>::new();
    for (position, dataset) in all.iter().enumerate() {
        found.entry(name_of(dataset, &format!("{key}[{position}]"))?).or_default().merge(Facets::of(dataset, stamp));
    }
    Ok(found)
}

fn name_of(dataset: &Value, path: &str) -> Result<Name, String> {
    Ok(Name::new(name_in(dataset, path, "namespace")?, name_in(dataset, path, "name")?))
}

fn name_in<'a>(object: &'a Value, path: &str, key: &str) -> Result<&'a str, String> {
    let name = text(&object[key]).filter(|name| name.len() <= MAX_NAME_BYTES && !name.contains('\0'));
    name.map(str::trim).ok_or_else(|| format!("`{path}.{key}` must be text that is not empty, of up to 4,096 bytes"))
}
