//! Column types: how a table stores a column, and what its cells are read as.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A column of a table, or a member of a struct, as the table stores it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
}

/// How a table stores a column.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataType {
    /// Cells that have no type until a contract gives them one, as in CSV.
    Untyped,
    /// A column that holds only NULL and so fits any type.
    Null,
    Boolean,
    Integer,
    Decimal {
        precision: u8,
        scale: i8,
    },
    Float,
    Text,
    Binary,
    Date,
    Timestamp,
    Time,
    Struct(Vec<Column>),
    List(Box<DataType>),
    Map(Box<DataType>, Box<DataType>),
    Other(String),
}

/// What a column's cells are read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Boolean,
    Integer,
    Number,
    Text,
    Date,
    Timestamp,
    Time,
    List,
    Map,
    /// A struct or an unknown type.
    Opaque,
}

impl DataType {
    /// A decimal whose digits are not declared, such as PostgreSQL's `numeric`.
    pub const ANY_DECIMAL: Self = Self::Decimal { precision: 0, scale: i8::MAX };

    /// The kind that the stored type implies, if any.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Untyped | Self::Null => return None,
            Self::Boolean => Kind::Boolean,
            Self::Integer | Self::Decimal { scale: ..=0, .. } => Kind::Integer,
            Self::Decimal { .. } | Self::Float => Kind::Number,
            Self::Text | Self::Binary => Kind::Text,
            Self::Date => Kind::Date,
            Self::Timestamp => Kind::Timestamp,
            Self::Time => Kind::Time,
            Self::List(_) => Kind::List,
            Self::Map(..) => Kind::Map,
            Self::Struct(_) | Self::Other(_) => Kind::Opaque,
        })
    }
}

impl Kind {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number)
    }

    /// Whether a cell of this kind is one value, which can be compared and used in a key.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::List | Self::Map | Self::Opaque)
    }

    pub fn is_comparable_with(self, other: Self) -> bool {
        self.is_scalar() && (self == other || (self.is_numeric() && other.is_numeric()))
    }

    /// The kind's name with its article, for messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::Time => "a time",
            Self::List => "an array",
            Self::Map => "a map",
            Self::Opaque => "an object",
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untyped => f.write_str("untyped"),
            Self::Null => f.write_str("null"),
            Self::Boolean => f.write_str("boolean"),
            Self::Integer => f.write_str("integer"),
            Self::Decimal { precision: 0, .. } => f.write_str("decimal"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Float => f.write_str("float"),
            Self::Text => f.write_str("string"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::Time => f.write_str("time"),
            Self::Struct(members) => {
                let members: Vec<_> = members.iter().map(|m| format!("{}: {}", m.name, m.data_type)).collect();
                write!(f, "struct<{}>", members.join(", "))
            }
            Self::List(item) => write!(f, "array<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Self::Other(name) => f.write_str(name),
        }
    }
}
