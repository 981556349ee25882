//! Who may see a table's rows, and which of their columns.

use crate::ErrorCode;
use hallmark_measure::Mask;

use crate::{Actor, Dataset, Facts, Refusal, Role, Stage};

impl Actor {
    /// The columns masked for this actor. `unmasked` lists the emails and groups that may see all the source's columns.
    pub fn mask(&self, facts: &Facts, unmasked: &[String]) -> Mask {
        if self.is_reader(Some(unmasked)) {
            return Mask::default();
        }
        // Until a table is approved, nobody has confirmed that its unclassified columns are harmless.
        let works_on_it = self.has(Role::Engineer) || self.is_named_on(&facts.dataset) || self.reviews(&facts.dataset);
        facts.mask(!works_on_it && !facts.dataset.was_certified)
    }

    /// Whether the actor is among a source's `readers` (emails and groups). `None` allows everyone.
    pub fn is_reader(&self, readers: Option<&[String]>) -> bool {
        readers.is_none_or(|readers| readers.iter().any(|reader| *reader == self.email || self.groups.contains(reader)))
    }

    /// Like [`Self::may_see_rows`], at the table's present stage.
    pub fn may_read(&self, facts: &Facts, moment: crate::Moment) -> Result<(), Refusal> {
        self.may_see_rows(&facts.dataset, crate::standing(facts, moment).stage, facts.readers.as_deref())
    }

    pub fn may_see_rows(&self, dataset: &Dataset, stage: Stage, readers: Option<&[String]>) -> Result<(), Refusal> {
        let (is_engineer, is_analyst) = (self.has(Role::Engineer), self.has(Role::Analyst));
        let is_bi_service = self.is_service && self.has(Role::Consumer);
        let (is_allowed, who) = match stage {
            Stage::Certified => (true, ""),
            Stage::Recommended => (is_engineer || is_analyst || is_bi_service, "engineers, analysts, BI services"),
            Stage::Validated => (is_engineer || is_analyst, "engineers, analysts"),
            Stage::Raw => (is_engineer, "engineers"),
        };
        let fqn = &dataset.fqn;
        let message = match () {
            () if self.is_named_on(dataset) => return Ok(()),
            () if !self.is_reader(readers) => {
                format!("you are not among the readers that the source `{}` lists for it", fqn.source)
            }
            () if is_allowed || self.reviews(dataset) => return Ok(()),
            () => format!("{fqn} is {}, so only {who} and its own steward and owner may see its rows", stage.name()),
        };
        Err(Refusal::Forbidden { code: ErrorCode::RowsForbidden, message })
    }
}

impl Facts {
    /// The columns masked for anyone without unmasked access.
    pub fn mask(&self, hides_unclassified: bool) -> Mask {
        let mask = match &self.outline {
            Some(outline) => outline.mask(hides_unclassified),
            None if hides_unclassified => Mask::all_but([]),
            None => Mask::default(),
        };
        mask.and_hiding(self.undecided_masks())
    }

    /// The columns that a survey, dbt or a catalog marks as sensitive. They are masked, because the contract does not classify them yet.
    pub fn undecided_masks(&self) -> impl Iterator<Item = &str> {
        let classified = |name: &str| self.outline.as_ref()?.column(name)?.classification.as_ref();
        self.proposed_masks.iter().map(String::as_str).filter(move |name| classified(name).is_none())
    }
}
