//! Renaming or moving a table: the new name takes over the record, and the old one points to it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Actor, Certification, Dataset, Deputy, ErrorCode, Event, Facts, Fqn, Moment, Refresh, Refusal, Right, Role,
    Settings, Status, Terms, Trigger, authorize,
};

/// What a table keeps under its new name, beside its contract and its certification.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Inherited {
    pub owner: Option<String>,
    pub steward: Option<String>,
    pub departed: Vec<String>,
    pub deputies: Vec<Deputy>,
    pub settings: Settings,
    pub refresh: Option<Refresh>,
    #[schema(value_type = Vec<String>)]
    pub former_names: Vec<Fqn>,
    pub is_revoked: bool,
    /// The tables downstream of a failing one stay amber until a run of the new name passes.
    pub is_failing: bool,
    pub was_certified: bool,
}

/// The events of the old name, and those of the new. `is_twin` says that the new table has the old one's columns, and
/// the ids are the next two for a certification.
pub fn rename(
    [old, new]: [&Facts; 2],
    is_twin: bool,
    reason: Option<String>,
    [new_id, spare_id]: [String; 2],
    actor: &Actor,
    moment: Moment,
) -> Result<[Vec<Event>; 2], Refusal> {
    check(old, new, is_twin, actor)?;
    let (dataset, from, to) = (&old.dataset, old.dataset.fqn.clone(), new.dataset.fqn.clone());
    let inherited = Inherited::of(old, &to).into();
    let mut begun = vec![Event::RenamedFrom { from: from.clone(), reason, inherited }];
    begun.extend(dataset.contract.clone().map(|contract| Event::ContractSet {
        digest: contract.digest,
        rules: contract.rules,
        author: contract.author,
        declassifies: false,
    }));
    let is_new_name = |name: &Fqn| name.key() == to.key();
    let carried_over = |cert: &Certification| {
        let (cert_id, table_fqn) = (new_id.clone(), to.clone());
        let mut carried = Certification { cert_id, table_fqn, certificate: None, approved_run: None, ..cert.clone() };
        carried.replaced_by.take_if(|other| is_new_name(other));
        carried.review.retain(|cause| cause.trigger != Trigger::LocationChange);
        Event::CarriedOver { cert_id: new_id.clone(), certification: carried.into() }
    };
    match &dataset.certification {
        Some(cert) if cert.status == Status::Certified => {
            let cause = old.triggered(Trigger::LocationChange, format!("it was renamed from {from}"), moment.today());
            begun.extend([carried_over(cert), new.review_opened(new_id.clone(), cause)]);
        }
        // Its owner may have deprecated the old name in favour of the new, which says nothing against the table.
        Some(cert) if cert.status == Status::Deprecated && cert.replaced_by.as_ref().is_some_and(is_new_name) => {}
        Some(cert) if cert.status.has_ended() => begun.push(carried_over(cert)),
        Some(cert) => begun.push(Event::Drafted { cert_id: new_id.clone(), terms: cert.terms.clone() }),
        None => {}
    }

    let unused_id = if dataset.certification.is_some() { spare_id } else { new_id };
    let cert_id = dataset.live().map_or(unused_id, |cert| cert.cert_id.clone());
    let drafted =
        dataset.live().is_none().then(|| Event::Drafted { cert_id: cert_id.clone(), terms: Terms::default() });
    let deprecated =
        Event::Deprecated { cert_id, reason: Some("It was renamed.".to_owned()), replaced_by: Some(to.clone()) };
    Ok([drafted.into_iter().chain([deprecated, Event::RenamedTo { to }]).collect(), begun])
}

fn check(old: &Facts, new: &Facts, is_twin: bool, actor: &Actor) -> Result<(), Refusal> {
    let (from, to) = (&old.dataset.fqn, &new.dataset.fqn);
    // The record decides who sees the rows, so only an admin may give it to a table that could be any other.
    if !actor.has(Role::Admin) {
        authorize(actor, Right::Own(old), "rename it, as an admin may")?;
        authorize(actor, Right::ReadSource(new), &format!("give its record to {to}, as an admin may"))?;
        authorize(
            actor,
            Right::Own(if new.dataset.owner.is_some() { new } else { old }),
            &format!("give its record to {to}"),
        )?;
    }
    let is_shown_to_more = old.readers.as_ref().is_some_and(|theirs| {
        new.readers.as_ref().is_none_or(|readers| readers.iter().any(|reader| !theirs.contains(reader)))
    });
    let is_taken = new.dataset.is_watched() && new.dataset.renamed_to.is_none() && !new.dataset.is_removed;
    match &old.dataset.renamed_to {
        _ if from.key() == to.key() => {
            Err(Refusal::invalid("to", "that is its name already, whatever the letter case"))
        }
        Some(other) => Err(Refusal::conflict(ErrorCode::WrongStatus, format!("{from} has been renamed to {other}"))),
        None if !old.dataset.is_watched() => Err(Refusal::conflict(
            ErrorCode::NoContract,
            format!("{from} has no contract or certification to carry over"),
        )),
        None if is_taken || new.dataset.is_revoked => Err(Refusal::conflict(
            ErrorCode::AlreadyExists,
            format!(
                "{to} has a contract or a certification of its own; deprecate {from}, and name {to} as its replacement"
            ),
        )),
        None if is_shown_to_more => Err(Refusal::invalid(
            "to",
            format!(
                "{to} has readers that {from} does not, who would see its rows; an admin must first give both the same readers, under the source's `readers_of`"
            ),
        )),
        None if !is_twin && !actor.has(Role::Admin) => Err(Refusal::forbidden(format!(
            "{to} does not have the columns that {from} had, so only an admin may rename it"
        ))),
        None => Ok(()),
    }
}

impl Inherited {
    fn of(old: &Facts, to: &Fqn) -> Self {
        let Dataset {
            fqn,
            owner,
            steward,
            departed,
            deputies,
            settings,
            refresh,
            former_names,
            is_revoked,
            is_failing,
            was_certified,
            ..
        } = old.dataset.clone();
        let former_names = [fqn].into_iter().chain(former_names).filter(|name| name.key() != to.key()).collect();
        Self {
            owner,
            steward,
            departed,
            deputies,
            settings,
            refresh,
            former_names,
            is_revoked,
            is_failing,
            was_certified,
        }
    }

    pub(crate) fn give_to(self, dataset: &mut Dataset) {
        (dataset.owner, dataset.steward, dataset.departed, dataset.deputies) =
            (self.owner, self.steward, self.departed, self.deputies);
        (dataset.settings, dataset.refresh, dataset.former_names) = (self.settings, self.refresh, self.former_names);
        (dataset.is_revoked, dataset.is_failing, dataset.was_certified) =
            (self.is_revoked, self.is_failing, self.was_certified);
    }
}
