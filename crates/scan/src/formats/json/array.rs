//! Splits a file that is one JSON array into blocks of whole items, so that it need not fit in memory.

use serde_json::value::RawValue;

use super::value::Members;
use crate::Result;
use crate::formats::text::{Block, TextFile, count_lines};

/// The end of the last comma between two items. `text` starts at an item, or at the array's opening bracket.
pub(super) fn last_item_end(text: &str, is_first: bool) -> Option<usize> {
    let (mut position, mut end) = (if is_first { text.find('[')? + 1 } else { 0 }, None);
    while let Some((_, after)) = item(text, position) {
        let rest = text[after..].trim_start();
        // Some text stays behind, or a file that is cut off after a comma would have no last block.
        if !rest.starts_with(',') || rest.len() == 1 {
            break;
        }
        position = text.len() - rest.len() + 1;
        end = Some(position);
    }
    end
}

/// The line and the members of each item of a block.
pub(super) fn rows<'a>(file: &TextFile, block: &'a Block) -> Result<Vec<(u64, Members<'a>)>> {
    let text = block.text.as_str();
    let mut position = if block.is_first { text.find('[').map_or(0, |at| at + 1) } else { 0 };
    let (mut rows, mut line, mut counted) = (Vec::new(), block.first_line, 0);
    loop {
        let start = text.len() - text[position..].trim_start().len();
        (line, counted) = (line + count_lines(&text[counted..start]), start);
        match text[start..].trim_end() {
            "" if !block.is_last => return Ok(rows),
            "]" if block.is_first && rows.is_empty() => return Ok(rows),
            _ => {}
        }
        let faulty = |cause: &str| file.error(format!("the array's item at line {line} {cause}"));
        let (value, after) = item(text, position)
            .ok_or_else(|| faulty("is not valid JSON, as with NaN or a last comma, or the file is truncated"))?;
        rows.push((
            line,
            serde_json::from_str(value.get()).map_err(|_| faulty("is not an object, as each row must be"))?,
        ));
        match text[after..].trim_start() {
            rest if rest.trim_end() == "]" && block.is_last => return Ok(rows),
            rest if rest.starts_with(',') => position = text.len() - rest.len() + 1,
            "" => return Err(file.error("it is truncated: its array does not end")),
            _ => return Err(faulty("is followed by neither a comma nor the end of the array and the file")),
        }
    }
}

/// The value that starts at `position`, and where it ends.
pub(super) fn item(text: &str, position: usize) -> Option<(&RawValue, usize)> {
    let mut values = serde_json::Deserializer::from_str(&text[position..]).into_iter();
    Some((values.next()?.ok()?, position + values.byte_offset()))
}
