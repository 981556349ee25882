//! A table's standing now, and the gate that pipelines ask.

pub(crate) mod code;
pub(crate) mod gate;
pub(crate) mod standing;
pub(crate) mod state;
pub(crate) mod unmeasured;
