//! A table of constants that is written into each statement, so that an engine can be tested without writing to it.

use std::collections::BTreeSet;

use hallmark_measure::{TableId, TableInfo, TableName};

use crate::Database;
use crate::stored::{self, Stored, TextStorage, Width};
use crate::tables::Table;

const COLUMNS: [&str; 7] = ["id", "name", "amount", "ratio", "born", "seen", "quantity"];
/// Values that engines are known to differ on: letter case, trailing spaces, accents, a repeated and a skipped hour.
const ROWS: [[&str; 7]; 6] = [
    ["1", "a", "0.10", "0.1", "2024-02-29", "2025-10-26 02:30:00", "7"],
    ["2", "A", "0.20", "0.2", "1969-12-31", "2025-10-26T00:30:00Z", " -12 "],
    ["3", "a ", "9999999.99", "0.30000000000000004", "2026-03-09", "2025-03-30T02:30", "x"],
    ["4", "é😀", "-2.50", "-2.5", "2026-03-09", "2025-03-30 07:00:00.5+05:30", "NA"],
    ["5", "it's a\\b", "0.07", "1234.5678", "2030-01-01", "2026-03-09", "007"],
    ["5", "x\n", "1.00", "0", "2026-03-10", "soon", "3"],
];

impl Database {
    /// The name under which a contract can check the table.
    pub const KNOWN_VALUES: &str = "hallmark_known_values";

    pub(crate) fn open_known_values(&mut self) -> TableInfo {
        let (dialect, text, money) = (self.dialect, Stored::Text(TextStorage::Plain), Width { whole: 7, scale: 2 });
        let types = [
            Stored::Integer(10),
            text.clone(),
            Stored::Decimal(Some(money)),
            Stored::F64,
            Stored::Date,
            text.clone(),
            text,
        ];
        let columns: Vec<_> = COLUMNS.map(str::to_owned).into_iter().zip(types).collect();
        let cell = |(value, (name, stored)): (&&str, &(String, Stored))| {
            let literal = match stored {
                Stored::Integer(_) | Stored::Decimal(_) => dialect.decimal(value),
                Stored::F64 => format!("CAST('{value}' AS {})", dialect.float_type(false)),
                Stored::Date => dialect.date_literal(value.parse().unwrap_or_default()),
                _ => dialect.string(value),
            };
            format!("{literal} AS {}", dialect.quote(name))
        };
        let rows =
            ROWS.map(|row| format!("SELECT {}", row.iter().zip(&columns).map(cell).collect::<Vec<_>>().join(", ")));
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: stored::columns(&columns),
            partial: Vec::new(),
            version: None,
            snapshot: None,
            last_change: None,
            physical_types: Default::default(),
            definition: None,
            exemption: None,
        };
        let table = Table {
            fingerprint: None,
            engine: self.engine.info().name,
            name: TableName { schema: String::new(), table: Self::KNOWN_VALUES.to_owned() },
            from: format!("({})", rows.join(" UNION ALL ")),
            positions: COLUMNS.iter().enumerate().map(|(position, name)| ((*name).to_owned(), position)).collect(),
            columns,
            physical_types: Default::default(),
            masked: BTreeSet::new(),
            is_unicode: true,
            notes: Vec::new(),
        };
        self.tables.push(table.into());
        info
    }
}
