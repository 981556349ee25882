//! What a policy requires of a table, and the checklist that shows what is still missing.

pub(crate) mod checklist;
pub(crate) mod rules;
