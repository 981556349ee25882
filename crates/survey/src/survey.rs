//! The state of a survey: which steps are left, and what their answers add to each table's record.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use hallmark_contract::draft::candidates;
use hallmark_governance::Fqn;
use hallmark_lineage::derived::Deriver;
use hallmark_lineage::{Claim, Column, Graph};
use hallmark_measure::TableName;
use hallmark_text::names;

use crate::{
    Inventory, PastStatement, Plan, Profiled, Record, State, Step, SurveyOptions, annotations, duplicates, ranking,
};

pub struct Survey {
    pub plan: Plan,
    source: String,
    /// By the table's key. Those of earlier surveys of other schemas are here too, as parents and as rivals.
    records: BTreeMap<String, Record>,
    /// The keys of the tables that this survey is about.
    scope: BTreeSet<String>,
    history: Vec<PastStatement>,
    deriver: Deriver,
}

/// Relationships need every table's key, so they come second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Profile,
    Relate,
}

impl Phase {
    pub const ALL: [Self; 2] = [Self::Profile, Self::Relate];

    /// What a survey is doing in it.
    pub fn activity(self) -> &'static str {
        if self == Self::Profile { "reading tables" } else { "looking for relationships" }
    }
}

impl Survey {
    /// `location` is the source's URL or path. The `earlier` records of tables that are gone are dropped.
    pub fn new(
        source: &str,
        location: &str,
        inventory: Inventory,
        earlier: Vec<Record>,
        options: &SurveyOptions,
    ) -> Self {
        let mut earlier: BTreeMap<_, _> =
            earlier.into_iter().map(|record| (record.finding.table_fqn.key(), record)).collect();
        let fqn = |name: &TableName| Fqn::new(source, &name.schema, &name.table);
        let deriver = Deriver::new(
            source,
            location,
            inventory.dialect.as_deref(),
            inventory.tables.iter().map(|table| fqn(&table.name)),
        );
        let (mut records, mut scope, mut plan) = (BTreeMap::new(), BTreeSet::new(), Plan::default());
        for table in inventory.tables {
            let (fqn, key) = (fqn(&table.name), fqn(&table.name).key());
            let Some(entry) = table.entry else {
                records.extend(earlier.remove_entry(&key));
                continue;
            };
            let mut record = earlier.remove(&key).unwrap_or_default();
            let (finding, is_too_large) =
                (&mut record.finding, entry.bytes.is_some_and(|bytes| bytes > options.max_bytes()));
            plan.tables += 1;
            if finding.state == State::Drafted && (is_too_large || !options.again) {
                plan.already_read += 1;
            } else if is_too_large {
                (finding.state, plan.too_large) = (State::TooLarge, plan.too_large + 1);
            } else {
                (finding.state, finding.error, plan.to_read) = (State::Waiting, None, plan.to_read + 1);
                plan.bytes += entry.bytes.unwrap_or(0);
                plan.of_unknown_size += u64::from(entry.bytes.is_none());
            }
            (finding.table_fqn, finding.rows) = (fqn, finding.rows.or(entry.rows));
            scope.insert(key.clone());
            records.insert(key, Record { entry, ..record });
        }
        let history = inventory.history.unwrap_or_default();
        ranking::count_use(&mut records, &history, &deriver);
        Self {
            plan: plan.summarized(options, &inventory.notes),
            source: names::fold(source),
            records,
            scope,
            history,
            deriver,
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// The records of the tables that this survey is about, the highest score first.
    pub fn ranked(&self) -> Vec<&Record> {
        let mut ranked: Vec<_> = self.scope.iter().map(|key| &self.records[key]).collect();
        ranked.sort_by(|left, right| right.finding.score.total_cmp(&left.finding.score));
        ranked
    }

    pub fn deriver(&self) -> &Deriver {
        &self.deriver
    }

    /// The steps that are left in a phase. The tables that matter most come first, in case the time runs out.
    pub fn steps(&self, phase: Phase, now: DateTime<Utc>) -> Vec<Step> {
        if phase == Phase::Profile {
            let waiting = self.ranked().into_iter().filter(|record| record.finding.state == State::Waiting);
            return waiting.map(|record| Step::Profile { table: record.name(), now }).collect();
        }
        let (records, profiles): (Vec<_>, Vec<_>) =
            self.records.iter().filter_map(|(key, record)| Some(((key, record), record.profile()?))).unzip();
        let mut links = BTreeMap::<_, Vec<_>>::new();
        for (child, link) in candidates(&profiles) {
            let (key, record) = records[child];
            if self.scope.contains(key) && record.finding.state == State::Drafted && !record.tried.contains(&link) {
                links.entry(child).or_default().push(link);
            }
        }
        links.into_iter().map(|(child, links)| Step::Relate { table: records[child].1.name(), links }).collect()
    }

    /// Takes a step's answer as JSON, or why it has none. Returns the record that this changed.
    pub fn record(&mut self, step: Step, answer: Result<String, String>) -> Option<&Record> {
        let (Step::Profile { table, .. } | Step::Relate { table, .. }) = &step else { return None };
        let record = self.records.get_mut(&Fqn::new(&self.source, &table.schema, &table.table).key())?;
        match step {
            // A link that could not be measured stays untried, for the next survey.
            Step::Relate { links, .. } => {
                let counts: Vec<Option<u64>> = parsed(answer).ok()?;
                for (link, orphans) in links.into_iter().zip(counts).filter(|(_, orphans)| orphans.is_some()) {
                    record.profiled.as_mut()?.profile.relate(&link, orphans);
                    record.tried.push(link);
                }
            }
            _ => match parsed::<Profiled>(answer) {
                Ok(profiled) => {
                    let named = profiled.view.iter().flat_map(|view| &view.query.reads);
                    record.may_read =
                        named.flat_map(|name| self.deriver.tables_like(name, None)).map(Fqn::key).collect();
                    (record.finding.state, record.profiled, record.tried) =
                        (State::Drafted, Some(profiled), Vec::new());
                    record.is_fresh = true;
                    annotations::add_comments(record);
                }
                Err(cause) => (record.finding.state, record.finding.error) = (State::Unreadable, Some(cause)),
            },
        }
        record.report_profile();
        Some(record)
    }

    /// The lineage that the views and the query history give, with the columns of each table that no run has read.
    pub fn claims(&self, graph: &Graph) -> Vec<(String, Claim)> {
        let mut claims = Vec::new();
        for record in self.scope.iter().map(|key| &self.records[key]) {
            let (fqn, Some(Profiled { columns, view, .. })) = (&record.finding.table_fqn, &record.profiled) else {
                continue;
            };
            let (subject, claim) =
                Claim::of_columns(fqn, columns.iter().map(|column| Column::new(&column.name, Some(&column.data_type))));
            // A run may have seen newer columns, and so a newer definition, than a record of an earlier survey has.
            if record.is_fresh || graph.claim(&subject).is_none() {
                claims.push((subject, claim));
                claims.extend(view.as_ref().map(|view| self.deriver.view(graph, fqn, &view.query, &view.digest)));
            }
        }
        let is_view = |past: &&PastStatement| {
            let target =
                past.statement.writes.as_ref().and_then(|name| self.deriver.table(name, past.schema.as_deref()));
            target.and_then(|fqn| self.records.get(&fqn.key())?.profile()).is_none_or(|profile| profile.is_view)
        };
        let statements =
            self.history.iter().filter(|past| !is_view(past)).map(|past| (&past.statement, past.schema.as_deref()));
        claims.extend(self.deriver.history(graph, statements));
        claims
    }

    /// Adds what the lineage says to each record, and ranks them. Call it at the start, and after each phase.
    pub fn conclude(&mut self, graph: &Graph) {
        conclude(&mut self.records, graph);
    }
}

/// Brings the records of finished surveys up to date with new lineage.
pub fn follow_lineage(records: Vec<Record>, graph: &Graph) -> Vec<Record> {
    let mut records = records.into_iter().map(|record| (record.finding.table_fqn.key(), record)).collect();
    conclude(&mut records, graph);
    records.into_values().collect()
}

fn conclude(records: &mut BTreeMap<String, Record>, graph: &Graph) {
    records.values_mut().for_each(|record| annotations::annotate(record, graph));
    crate::spread::classifications(records, graph);
    records.values_mut().for_each(Record::report_profile);
    ranking::rank(records, graph);
    duplicates::mark(records);
}

fn parsed<T: serde::de::DeserializeOwned>(answer: Result<String, String>) -> Result<T, String> {
    serde_json::from_str(&answer?).map_err(|error| error.to_string())
}
