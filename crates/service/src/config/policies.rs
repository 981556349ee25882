//! The policies that `hallmark.toml` defines, with their scheduled changes.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use hallmark_governance::{Policy, Settings};
use hallmark_measure::spelling;
use hallmark_text::names;
use serde_json::{Map, Value};
use toml::Spanned;

use crate::config::Fault;

#[derive(Debug, Clone, PartialEq)]
pub struct Policies {
    pub all: Vec<Definition>,
    pub default: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub first: Policy,
    /// Later versions of the policy, each with its start date, in date order.
    pub changes: Vec<(NaiveDate, Policy)>,
    pub owner: Option<String>,
    pub review_date: Option<NaiveDate>,
    pub domains: Vec<String>,
}

impl Policies {
    pub(super) fn read(
        entries: BTreeMap<Spanned<String>, toml::Table>,
        default: Option<Spanned<String>>,
        owner_alone: Option<bool>,
    ) -> Result<Self, Fault> {
        let review = Policy { owner_alone: owner_alone.unwrap_or(true), ..Policy::review() };
        let plain =
            |first| Definition { first, changes: Vec::new(), owner: None, review_date: None, domains: Vec::new() };
        let mut policies =
            Self { all: vec![plain(review.clone()), plain(Policy::governed())], default: Policy::REVIEW.to_owned() };
        for (name, table) in entries {
            let fault = |cause| (name.span().start, format!("in the policy `{}`: {cause}", name.get_ref()));
            let Value::Object(table) = json(table.into()) else { continue };
            let definition = Definition::read(&names::fold(name.get_ref()), table, &review).map_err(fault)?;
            policies.all.retain(|known| known.first.name != definition.first.name);
            if let Some(domain) =
                definition.domains.iter().find(|domain| policies.all.iter().any(|other| other.domains.contains(domain)))
            {
                return Err(fault(format!("the domain `{domain}` has another policy too")));
            }
            policies.all.push(definition);
        }
        if let Some(name) = default {
            policies.default =
                policies.named(name.get_ref()).map_err(|cause| (name.span().start, cause))?.first.name.clone();
        }
        Ok(policies)
    }

    pub fn named(&self, name: &str) -> Result<&Definition, String> {
        let hint = || names::hint(name, self.all.iter().map(|known| known.first.name.as_str()));
        self.all
            .iter()
            .find(|known| known.first.name == names::fold(name))
            .ok_or_else(|| format!("there is no policy `{name}`; {}", hint()))
    }

    /// The policy of a table on a day: its own, else its domain's, else the default.
    pub fn of(&self, settings: &Settings, day: NaiveDate) -> Policy {
        let of_domain =
            self.all.iter().find(|known| settings.domain.as_ref().is_some_and(|domain| known.domains.contains(domain)));
        let name = settings.policy.as_ref().or(of_domain.map(|known| &known.first.name)).unwrap_or(&self.default);
        // Taking a policy out of the settings must not make approval easier.
        self.named(name).map_or_else(|_| Policy::governed(), |known| known.on(day).clone())
    }
}

impl Definition {
    pub fn on(&self, day: NaiveDate) -> &Policy {
        self.changes.iter().rfind(|(from, _)| *from <= day).map_or(&self.first, |(_, policy)| policy)
    }

    fn read(name: &str, mut table: Map<String, Value>, review: &Policy) -> Result<Self, String> {
        let built_in = |name: &str| [review.clone(), Policy::governed()].into_iter().find(|policy| policy.name == name);
        if name.is_empty() || name == Policy::IMPORTED {
            return Err("it needs another name".to_owned());
        }
        let based_on = take::<String>(&mut table, "based_on")?
            .map(|base| built_in(&names::fold(&base)).ok_or("`based_on` is `review` or `governed`"));
        let base = Policy {
            name: name.to_owned(),
            ..based_on.transpose()?.or(built_in(name)).unwrap_or_else(Policy::governed)
        };
        let owner = take::<String>(&mut table, "owner")?.map(|owner| names::fold(&owner));
        let review_date = date(&mut table, "review_date")?;
        let domains = take::<Vec<String>>(&mut table, "domains")?
            .unwrap_or_default()
            .iter()
            .map(|domain| names::fold(domain))
            .collect();
        let later = take::<Vec<Map<String, Value>>>(&mut table, "changes")?.unwrap_or_default();
        let (first, mut changes) = (amended(&base, table)?, Vec::<(NaiveDate, Policy)>::new());
        for mut change in later {
            let from = date(&mut change, "from")?.filter(|from| changes.last().is_none_or(|(last, _)| last < from));
            let from = from.ok_or("each change needs a date `from`, later than that of the one before")?;
            changes.push((from, amended(changes.last().map_or(&first, |(_, policy)| policy), change)?));
        }
        // A badge that names a built-in policy must guarantee at least that policy's standard terms.
        let floor = [Policy::review(), Policy::governed()].into_iter().find(|policy| policy.name == name);
        if floor.is_some_and(|floor| {
            !changes.iter().map(|(_, policy)| policy).chain([&first]).all(|terms| terms.is_as_strict_as(&floor))
        }) {
            return Err(format!(
                "a built-in policy can only be made stricter; define one of your own with `based_on = \"{name}\"`"
            ));
        }
        Ok(Self { first, changes, owner, review_date, domains })
    }
}

/// The policy with some of its terms replaced.
pub(crate) fn amended(policy: &Policy, changes: Map<String, Value>) -> Result<Policy, String> {
    let Ok(Value::Object(mut terms)) = serde_json::to_value(policy) else { return Ok(policy.clone()) };
    if changes.get("people") == Some(&3.into()) {
        terms.insert("owner_alone".to_owned(), false.into());
    }
    for (key, value) in changes {
        if key == "name" || !terms.contains_key(&key) {
            let known = terms.keys().map(String::as_str).filter(|key| *key != "name").chain([
                "based_on",
                "owner",
                "review_date",
                "domains",
                "changes",
            ]);
            return Err(format!("there is no term `{key}` here; {}", names::hint(&key, known)));
        }
        terms.insert(key.clone(), value);
        serde_json::from_value::<Policy>(terms.clone().into()).map_err(|error| format!("`{key}`: {error}"))?;
    }
    let policy: Policy = serde_json::from_value(terms.into()).map_err(|error| error.to_string())?;
    let kinds = hallmark_contract::Contract::KINDS.split_whitespace();
    if let Some(kind) = policy.checks.iter().find(|kind| !kinds.clone().any(|known| known == *kind)) {
        return Err(format!("there is no kind of check `{kind}`; {}", names::hint(kind, kinds)));
    }
    policy.fault().map_or(Ok(policy), |cause| Err(cause.to_owned()))
}

fn take<T: serde::de::DeserializeOwned>(table: &mut Map<String, Value>, key: &str) -> Result<Option<T>, String> {
    table.shift_remove(key).map(serde_json::from_value).transpose().map_err(|error| format!("`{key}`: {error}"))
}

fn date(table: &mut Map<String, Value>, key: &str) -> Result<Option<NaiveDate>, String> {
    let read = |text: String| spelling::date(&text, None).ok_or_else(|| format!("write `{key}` as 2027-06-30"));
    take(table, key)?.map(read).transpose()
}

/// Converts TOML to JSON. Dates become strings.
pub(super) fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, json(value))).collect(),
        plain => serde_json::to_value(plain).unwrap_or_default(),
    }
}
