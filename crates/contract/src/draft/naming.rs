//! What the names of tables and columns suggest.

/// The last words of a name that say that it identifies something.
const KEY_WORDS: [&str; 10] = ["id", "key", "code", "no", "num", "number", "uuid", "guid", "sku", "ref"];

/// The words of `OrderID`, `order_id` or `Order id`, in lower case.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether one of a name's words is among the space-separated `words`, or ends with a long one, as `unitprice` does.
pub(super) fn has_word(name: &str, words: &str) -> bool {
    let is_among =
        |word: &String| words.split(' ').any(|known| word == known || (known.len() > 4 && word.ends_with(known)));
    words_of(name).iter().any(is_among)
}

pub(super) fn is_key(column: &str) -> bool {
    let last = words_of(column).pop().unwrap_or_default();
    KEY_WORDS.contains(&last.as_str()) || last.ends_with("key")
}

/// What a column may refer to, longest first: `billing_address_id` gives `billingaddress` and `address`.
pub(super) fn subjects(column: &str) -> Vec<String> {
    let mut words = words_of(column);
    if words.len() > 1 && words.last().is_some_and(|last| KEY_WORDS.contains(&last.as_str())) {
        words.pop();
    } else if let Some(last) = words.last_mut().filter(|last| last.len() > 4 && last.ends_with("id")) {
        last.truncate(last.len() - 2);
    }
    (0..words.len()).map(|start| words[start..].concat()).collect()
}

/// What a table's rows may be called: `dim_categories` gives `dimcategory` and `category`, and the plurals.
pub(super) fn singulars(table: &str) -> Vec<String> {
    let words = words_of(table.rsplit('.').next().unwrap_or(table));
    let forms = |name: String| {
        let ends = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
        ends.into_iter().filter_map(move |(plural, singular)| Some(format!("{}{singular}", name.strip_suffix(plural)?)))
    };
    (0..words.len()).flat_map(|start| forms(words[start..].concat())).collect()
}

/// Whether `column` is `id`, or is named for its own table as `order_id` is in `orders`.
pub(super) fn identifies(column: &str, table: &str) -> bool {
    let is_own = || subjects(column).first().is_some_and(|subject| singulars(table).contains(subject));
    words_of(column) == ["id"] || (is_key(column) || column.to_lowercase().ends_with("id")) && is_own()
}

/// A name without a prefix of one or two letters, so that `o_custkey` and `c_custkey` are the same.
pub(super) fn unprefixed(column: &str) -> String {
    let words = words_of(column);
    words[usize::from(words.len() > 1 && words[0].len() <= 2)..].concat()
}
