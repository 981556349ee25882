//! Text that people type and read: encodings, names, numbers in messages, and CSV for spreadsheets.

pub mod encoding;
pub mod names;
pub mod spreadsheet;
pub mod words;
