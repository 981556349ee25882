//! One spelling for each key. It depends on the values alone, never on how a file stores them.

use std::rc::Rc;

use bigdecimal::ToPrimitive;
use hallmark_measure::{Kind, Value};

use crate::cells::{Cells, Values, exact_value};

const ABSENT: u8 = 0;
const WHOLE: u8 = 1;
const TEXT: u8 = 2;
/// Any other number, as its digits.
const SPELLED: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Encoded<'a> {
    /// Whole numbers that share 64 bits equally. Nothing is hashed, so equal means equal.
    Packed(u64),
    Bytes(&'a [u8]),
}

pub(super) fn encode<'a>(parts: &[Rc<Cells>], row: usize, scratch: &'a mut Vec<u8>) -> Encoded<'a> {
    let bits = 64 / parts.len() as u32;
    let pack = |packed: u64, part: &Rc<Cells>| {
        let whole = whole(part, row)? as u64;
        (whole.unbounded_shr(bits) == 0).then(|| packed.unbounded_shl(bits) | whole)
    };
    parts.iter().try_fold(0, pack).map(Encoded::Packed).unwrap_or_else(|| {
        scratch.clear();
        parts.iter().for_each(|part| encode_cell(part, row, scratch));
        Encoded::Bytes(scratch)
    })
}

pub(crate) fn encode_cell(cells: &Cells, row: usize, out: &mut Vec<u8>) {
    if !cells.present.value(row) {
        out.push(ABSENT);
    } else if let Some(text) = cells.text(row) {
        out.push(TEXT);
        push_bytes(out, text);
    } else if let Some(whole) = whole(cells, row) {
        out.push(WHOLE);
        push_varint(out, ((whole << 1) ^ (whole >> 63)) as u64);
    } else {
        let value = cells.value(row);
        out.push(SPELLED);
        push_bytes(
            out,
            value.exact().map_or_else(|| value.to_string(), |number| number.normalized().to_plain_string()).as_bytes(),
        );
    }
}

pub(crate) fn decode(key: Encoded, kinds: &[Kind]) -> Vec<Value> {
    let bits = 64 / kinds.len() as u32;
    let mut rest = match key {
        Encoded::Bytes(bytes) => bytes,
        Encoded::Packed(packed) => {
            let part = |(position, kind): (usize, &Kind)| {
                let whole = packed.unbounded_shr(bits * (kinds.len() - 1 - position) as u32)
                    & u64::MAX.unbounded_shr(64 - bits);
                exact_value(*kind, (whole as i64).into(), 0)
            };
            return kinds.iter().enumerate().map(part).collect();
        }
    };
    let part = |kind: &Kind| match rest.split_off_first() {
        Some(&WHOLE) => {
            let zigzag = take_varint(&mut rest);
            exact_value(*kind, ((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)).into(), 0)
        }
        Some(&TEXT) => Value::Text(String::from_utf8_lossy(take_bytes(&mut rest)).into_owned()),
        Some(&SPELLED) => {
            let text = String::from_utf8_lossy(take_bytes(&mut rest));
            let whole = text.parse().ok().map(|digits| exact_value(*kind, digits, 0));
            whole
                .or_else(|| text.parse().ok().map(Value::Number))
                .unwrap_or_else(|| Value::Float(text.parse().unwrap_or(f64::NAN)))
        }
        _ => Value::Null,
    };
    kinds.iter().map(part).collect()
}

/// The cell, if it is a whole number of 64 bits.
fn whole(cells: &Cells, row: usize) -> Option<i64> {
    match &cells.values {
        _ if !cells.present.value(row) => None,
        Values::Exact { digits, scale: 0 } => digits.get(row).try_into().ok(),
        Values::Exact { digits, scale } => {
            let (digits, power) = (digits.get(row), 10i128.checked_pow(scale.unsigned_abs())?);
            if *scale < 0 { digits.checked_mul(power)? } else { (digits % power == 0).then(|| digits / power)? }
                .try_into()
                .ok()
        }
        Values::Text(_) | Values::Coded { .. } => None,
        _ => cells.value(row).exact().filter(|number| number.is_integer())?.to_i64(),
    }
}

pub(super) fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub(super) fn take_bytes<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let length = take_varint(rest) as usize;
    rest.split_off(..length).unwrap_or_default()
}

fn push_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_varint(rest: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some(byte) = rest.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte & 0x80 == 0 {
            break;
        }
    }
    number
}
