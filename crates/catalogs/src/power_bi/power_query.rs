//! Finds the table or the SQL that a Power Query (M) expression reads, in the forms that Power BI's editor writes.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::Reference;

const STRING: &str = r#""((?:[^"]|"")*)""#;
static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        format!(r"{STRING}|//[^\n]*|/\*(?s:.*?)\*/"),
        format!(r"(\w+)\.(Databases?|Catalogs)\s*\(\s*(?:{STRING}(?:\s*,\s*{STRING})?)?"),
        r#"\{\s*\[((?:"[^"]*"|[^\]"])*)\]\s*\}\s*\[Data\]"#.to_owned(),
        format!(r"(\w+)\s*=\s*{STRING}"),
        format!(r"\bQuery\s*=\s*{STRING}\s*[,\]]"),
        format!(r"(?s)Value\.NativeQuery\s*\(\s*(?:.*?\[Data\]|.*?\)|\w+)\s*,\s*{STRING}\s*[,)]"),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is fixed"))
});

/// A quoted name, a string, a comment, or a name with perhaps the bracket of a call.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"#{STRING}|{STRING}|//[^\n]*|/\*(?s:.*?)\*/|([\w.]+)(\s*\()?")).expect("the pattern is fixed")
});
/// The libraries whose functions read no data.
const COMPUTING: &str = "Table List Record Text Character Number Int64 Int32 Decimal Double Currency Percentage Logical Date \
    DateTime DateTimeZone Time Duration Value Type Splitter Combiner Replacer Comparer";

/// What an expression reads, itself and through the model's other `queries`. `None` is something that cannot be told.
pub(super) fn references<'a>(expression: &'a str, queries: &HashMap<&str, &'a str>) -> Vec<Option<Reference>> {
    let (mut waiting, mut seen, mut found) = (vec![expression], BTreeSet::from([expression]), Vec::new());
    while let Some(expression) = waiting.pop() {
        let mut calls = 0;
        for token in TOKEN.captures_iter(expression) {
            let name = token.get(1).or(token.get(3)).map_or("", |name| name.as_str());
            let library = name.split_once('.').filter(|_| token.get(4).is_some());
            calls += usize::from(
                library.is_some_and(|(library, _)| !COMPUTING.split_whitespace().any(|known| known == library)),
            );
            waiting.extend(queries.get(name).filter(|other| seen.insert(other)));
        }
        // Steps from another query's connection, with no call of their own, lead to a table too.
        if calls > 0 || expression.contains("[Data]") || expression.contains("Value.NativeQuery") {
            found.push(reference(expression));
            found.extend((calls > 1).then_some(None));
        }
    }
    found
}

/// `None` unless it reads exactly one table or query, from one server that it names.
fn reference(expression: &str) -> Option<Reference> {
    let [comments, connectors, steps, pairs, option, native] = &*PATTERNS;
    let without_comment =
        |found: &regex::Captures| if found.get(1).is_some() { found[0].to_owned() } else { String::new() };
    let expression = comments.replace_all(expression, without_comment);
    let unquoted = |found: regex::Match| {
        found.as_str().replace("\"\"", "\"").replace("#(lf)", "\n").replace("#(cr)", "").replace("#(tab)", " ")
    };
    let [connector] = &connectors.captures_iter(&expression).collect::<Vec<_>>()[..] else { return None };
    let connection =
        connector.get(3).map(unquoted).or((&connector[1] == "GoogleBigQuery").then(|| "bigquery".to_owned()))?;
    let mut database = connector.get(4).filter(|_| &connector[2] == "Database").map(unquoted);
    let (mut schema, mut tables, mut names) = (None, Vec::new(), Vec::new());
    for step in steps.captures_iter(&expression) {
        let value = |key: &str| pairs.captures_iter(&step[1]).find(|pair| &pair[1] == key)?.get(2).map(unquoted);
        match (value("Item"), value("Kind").as_deref()) {
            (Some(table), _) => {
                (database, schema) = (value("Catalog").or(database), value("Schema"));
                tables.push(table);
            }
            (None, Some("Table" | "View")) => tables.push(value("Name")?),
            (None, Some("Schema")) => schema = value("Name"),
            (None, Some("Database")) => database = value("Name"),
            (None, _) => names.push(value("Name")?),
        }
    }
    // Some connectors do not say what kind of thing a name is. The order is always the same.
    let mut names = names.into_iter();
    let (database, schema) = (database.or_else(|| names.next()), schema.or_else(|| names.next()));
    tables.extend(names);
    // With no database, a parameter names it.
    database.as_ref()?;
    match (option.captures(&expression).or(native.captures(&expression)), &tables[..]) {
        (Some(sql), []) => Some(Reference::Sql { connection, database, schema, text: unquoted(sql.get(1)?) }),
        (None, [table]) => Some(Reference::Table { connection, database, schema, table: table.clone() }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{HashMap, Reference, reference, references};

    #[test]
    fn a_merge_or_an_append_reads_the_other_query_or_something_unknown() {
        let from =
            |table: &str| format!(r#"S = Sql.Database("db", "shop"), T = S{{[Schema="s",Item="{table}"]}}[Data]"#);
        let (returns, steps) = (format!("let {} in T", from("returns")), r#"Server{[Schema="s",Item="x"]}[Data]"#);
        let queries = HashMap::from([("All returns", returns.as_str()), ("Limit", "5"), ("Steps", steps)]);
        let tables = |last: &str| -> Vec<_> {
            let name = |found| if let Some(Reference::Table { table, .. }) = found { table } else { "?".to_owned() };
            references(&format!("let {} in {last}", from("orders")), &queries).into_iter().map(name).collect()
        };
        assert_eq!(tables(r#"Table.FirstN(T, Limit) // Csv.Document(x)"#), ["orders"]);
        assert_eq!(tables(r#"Table.NestedJoin(T, {"id"}, #"All returns", {"id"}, "r")"#), ["orders", "returns"]);
        assert_eq!(tables("Table.Combine({T, Steps})"), ["orders", "?"]);
        assert_eq!(tables(r#"Table.Combine({T, Csv.Document(File.Contents("more.csv"))})"#), ["orders", "?"]);
    }

    fn read(expression: &str) -> Option<String> {
        let (Reference::Table { connection, database, schema, table: last }
        | Reference::Sql { connection, database, schema, text: last }) = reference(expression)?
        else {
            return None;
        };
        Some([connection, database.unwrap_or_default(), schema.unwrap_or_default(), last].join("|"))
    }

    #[test]
    fn each_connectors_steps_give_the_table() {
        for (expression, expected) in [
            (
                r#"let S = PostgreSQL.Database("db:5432", "shop"), T = S{[Schema="sales",Item="a]b"]}[Data] in T"#,
                "db:5432|shop|sales|a]b",
            ),
            (
                r#"let S = Sql.Databases("db"), D = S{[Name="shop"]}[Data], T = D{[Schema="dbo",Item="t"]}[Data] in T"#,
                "db|shop|dbo|t",
            ),
            (
                r#"let S = Snowflake.Databases("a.example.com","WH"), D = S{[Name="SHOP",Kind="Database"]}[Data],
                // Old = D{[Name="OLD",Kind="Table"]}[Data],
                C = D{[Name="SALES",Kind="Schema"]}[Data], T = C{[Name="T",Kind="View"]}[Data] in T"#,
                "a.example.com|SHOP|SALES|T",
            ),
            (
                r#"let S = GoogleBigQuery.Database(), P = S{[Name="p"]}[Data], D = P{[Name="d",Kind="Schema"]}[Data], T = D{[Name="t",Kind="Table"]}[Data] in T"#,
                "bigquery|p|d|t",
            ),
            (
                r#"let S = Sql.Database("db", "shop", [Query="SELECT ""a"" #(lf)FROM t"]) in S"#,
                "db|shop||SELECT \"a\" \nFROM t",
            ),
            (
                r#"let S = Value.NativeQuery(Snowflake.Databases("a","WH"){[Name="SHOP"]}[Data], "SELECT 1", null) in S"#,
                "a|SHOP||SELECT 1",
            ),
        ] {
            assert_eq!(read(expression).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_parameter_a_file_or_a_second_table_is_not_guessed() {
        for expression in [
            r#"let S = Sql.Database(Server, "shop"), T = S{[Schema="dbo",Item="t"]}[Data] in T"#,
            r#"let S = Sql.Database("db", Name), T = S{[Schema="dbo",Item="t"]}[Data] in T"#,
            r#"let S = Sql.Database("db", "shop", [Query="SELECT * FROM t" & Suffix]) in S"#,
            r#"let S = Csv.Document(File.Contents("t.csv")) in S"#,
            r#"let S = Sql.Database("db", "shop"), A = S{[Schema="s",Item="a"]}[Data], B = S{[Schema="s",Item="b"]}[Data] in A & B"#,
        ] {
            assert_eq!(read(expression), None, "{expression}");
        }
    }
}
