//! A table's current badge, and the gate that pipelines call.

pub(crate) mod code;
pub(crate) mod gate;
pub(crate) mod standing;
pub(crate) mod state;
pub(crate) mod unmeasured;
