//! Who may do what, and who may see which rows and columns.

pub(crate) mod actions;
pub(crate) mod authorize;
pub(crate) mod deputy;
pub(crate) mod people;
pub(crate) mod rows;
