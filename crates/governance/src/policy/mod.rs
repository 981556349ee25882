//! What a policy asks of a table, and the checklist that shows what is still missing.

pub(crate) mod checklist;
pub(crate) mod rules;
