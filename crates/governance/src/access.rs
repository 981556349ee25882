//! Who may see a table's rows.

use crate::{Actor, Dataset, Refusal, Role, Stage};

impl Actor {
    /// Whether a source with these `readers` lets it in. They are emails and groups, and none means everyone.
    pub fn is_reader(&self, readers: Option<&[String]>) -> bool {
        readers.is_none_or(|readers| readers.iter().any(|reader| *reader == self.email || self.groups.contains(reader)))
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
            () if !self.is_reader(readers) => format!("you are not among the readers of the source `{}`", fqn.source),
            () if is_allowed || self.reviews(dataset) => return Ok(()),
            () => format!("{fqn} is {}, so only {who} and its own steward and owner may see its rows", stage.name()),
        };
        Err(Refusal::Forbidden { code: "rows_forbidden", message })
    }
}
