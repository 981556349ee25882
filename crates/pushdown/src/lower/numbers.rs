//! Exact arithmetic. Where decimals have 38 digits, operands are narrowed until the result fits, and one that this would
//! change is in doubt.

use bigdecimal::BigDecimal;
use hallmark_measure::Operation;

use super::{Class, Lowering, Scalar, not};
use crate::Result;
use crate::stored::Width;

const DIGITS: u32 = 38;
/// Holds the 17 digits of any float from 0.000001 to 10^15. Above that, Java may not give the shortest spelling.
const OF_FLOAT: Width = Width { whole: 15, scale: 22 };

impl Lowering<'_> {
    /// A float becomes its shortest spelling. NaN may become NULL.
    pub fn exact(&mut self, own: Scalar) -> Result<Scalar> {
        match own.class {
            Class::Exact(_) => Ok(own),
            Class::F32 | Class::F64 => Ok(self.decimal_of_float(own, OF_FLOAT)),
            _ => Err(self.untranslatable(format!("{} is not a number", own.label))),
        }
    }

    pub(super) fn constant(&self, number: &BigDecimal) -> Result<Scalar> {
        let number = number.normalized();
        let scale = number.fractional_digit_count().max(0) as u32;
        let number = number.with_scale(scale.into());
        let width = Width { whole: (number.digits() as u32).saturating_sub(scale).max(1), scale };
        if width.digits() > DIGITS && !self.dialect.has_wide_decimals() {
            return Err(self.untranslatable("a number has over 38 digits"));
        }
        let (sql, label) = (self.dialect.decimal(&number.to_plain_string()), number.to_plain_string());
        Ok(Scalar { sql, class: Class::Exact(Some(width)), may_be_nan: false, label })
    }

    pub(super) fn calculate(&mut self, left: Scalar, operation: Operation, right: Scalar) -> Result<Scalar> {
        let (left, right) = (self.exact(left)?, self.exact(right)?);
        let (left, right, width) = match (operation, self.width(&left).zip(self.width(&right))) {
            (_, None) => (self.widest(left), right, None),
            (Operation::Multiply, Some((first, second))) => {
                // One digit is spare, since Spark's product has one more than it needs.
                let room = |other: Width| DIGITS - 1 - other.digits().min(DIGITS / 2 - 1);
                let first = narrowed(first, room(second));
                let second = narrowed(second, DIGITS - 1 - first.digits());
                let width = Width { whole: first.whole + second.whole + 1, scale: first.scale + second.scale };
                (self.fit(left, first), self.fit(right, second), Some(width))
            }
            (_, Some((first, second))) => {
                let width = shared(first, second, DIGITS - 1);
                (self.fit(left, width), self.fit(right, width), Some(Width { whole: width.whole + 1, ..width }))
            }
        };
        let sign = match operation {
            Operation::Add => '+',
            Operation::Subtract => '-',
            Operation::Multiply => '*',
        };
        Ok(Scalar {
            sql: self.dialect.calculate(&left.sql, sign, &right.sql),
            class: Class::Exact(width),
            may_be_nan: left.may_be_nan || right.may_be_nan,
            label: format!("{} {sign} {}", left.label, right.label),
        })
    }

    /// Two values in the one type in which they are compared.
    pub(super) fn align(&mut self, left: Scalar, right: Scalar) -> Result<[Scalar; 2]> {
        let common = self.common(&left, &right)?;
        Ok([self.convert(left, common)?, self.convert(right, common)?])
    }

    pub fn common(&self, left: &Scalar, right: &Scalar) -> Result<Class> {
        let width = |own: &Scalar| if own.class.is_float() { Some(OF_FLOAT) } else { self.width(own) };
        let is_number = |own: &Scalar| own.class.is_float() || matches!(own.class, Class::Exact(_));
        match () {
            () if left.class == right.class => Ok(left.class),
            () if !(is_number(left) && is_number(right)) => {
                Err(self.untranslatable(format!("{} and {} are stored as unlike types", left.label, right.label)))
            }
            () if self.dialect.has_wide_decimals() => Ok(Class::Exact(None)),
            () => Ok(Class::Exact(width(left).zip(width(right)).map(|(left, right)| shared(left, right, DIGITS)))),
        }
    }

    /// `class` is what [`Lowering::common`] gave.
    pub fn convert(&mut self, own: Scalar, class: Class) -> Result<Scalar> {
        Ok(match class {
            _ if own.class == class => own,
            Class::Exact(Some(width)) if own.class.is_float() => self.decimal_of_float(own, width),
            Class::Exact(Some(width)) => self.fit(own, width),
            _ => Scalar { class, ..self.exact(own)? },
        })
    }

    /// The same for a key. NaN may become NULL and so match nothing, which is in doubt if it `must_keep_nan`.
    pub fn convert_key(&mut self, own: &mut Scalar, class: Class, must_keep_nan: bool) -> Result<()> {
        let converted = self.convert(own.clone(), class)?;
        if must_keep_nan && own.may_be_nan && !converted.may_be_nan {
            self.doubt(self.dialect.is_nan(&own.sql), format!("{} is NaN, and the two keys' types differ", own.label));
        }
        *own = converted;
        Ok(())
    }

    /// Values whose sums add up to that of `own`, and where it is NaN or infinite and they cannot say so.
    pub fn summands(&mut self, own: Scalar) -> Result<(Vec<String>, Option<String>)> {
        match (self.width(&own), own.class) {
            _ if self.dialect.has_wide_decimals() => Ok((vec![self.exact(own)?.sql], None)),
            (Some(width), _) => Ok((vec![self.dialect.cast_to_decimal(&own.sql, width)], None)),
            _ if !own.class.is_float() => self.exact(own).map(|own| (vec![own.sql], None)),
            _ => {
                let is_finite = format!("abs({}) < {}", own.sql, self.float(f64::INFINITY, false));
                // No one type has both the decimals of the small values, and room for the sum of the large.
                let bands = [("< 1", Width { whole: 1, scale: 27 }), (">= 1", Width { whole: 15, scale: 16 })].map(
                    |(band, width)| {
                        let sql = format!("CASE WHEN abs({0}) {band} AND {is_finite} THEN {0} END", own.sql);
                        self.decimal_of_float(Scalar { sql, ..own.clone() }, width).sql
                    },
                );
                Ok((bands.into(), Some(format!("({} IS NOT NULL AND NOT ({is_finite}))", own.sql))))
            }
        }
    }

    /// `None` where the engine needs none.
    fn width(&self, own: &Scalar) -> Option<Width> {
        if let (Class::Exact(width), false) = (own.class, self.dialect.has_wide_decimals()) { width } else { None }
    }

    /// So that integers do not overflow.
    fn widest(&self, own: Scalar) -> Scalar {
        Scalar { sql: self.dialect.cast_to_decimal(&own.sql, OF_FLOAT), ..own }
    }

    fn fit(&mut self, own: Scalar, width: Width) -> Scalar {
        let Some(before) = self.width(&own) else { return own };
        let sql = self.dialect.cast_to_decimal(&own.sql, width);
        if before.whole > width.whole || before.scale > width.scale {
            let is_kept = format!("{} = {}", self.dialect.cast_to_decimal(&sql, before), own.sql);
            self.doubt_unless(&own, &is_kept);
        }
        Scalar { sql, class: Class::Exact(Some(width)), ..own }
    }

    fn decimal_of_float(&mut self, own: Scalar, width: Width) -> Scalar {
        let dialect = self.dialect;
        if dialect.has_wide_decimals() {
            return Scalar {
                sql: dialect.cast_to_decimal(&dialect.float_text(&own.sql), width),
                class: Class::Exact(None),
                ..own
            };
        }
        let width = Width { whole: width.whole.min(OF_FLOAT.whole), ..width };
        // By way of its spelling, since a single's nearest double has more digits.
        let double = if own.class == Class::F32 {
            format!("CAST({} AS DOUBLE)", dialect.float_text(&own.sql))
        } else {
            own.sql.clone()
        };
        let sql = dialect.cast_to_decimal(&double, width);
        let is_kept =
            format!("{} OR CAST({} AS DOUBLE) = {double}", dialect.is_nan(&own.sql), dialect.cast_to_text(&sql));
        self.doubt_unless(&own, &is_kept);
        Scalar { sql, class: Class::Exact(Some(width)), may_be_nan: false, label: own.label }
    }

    fn doubt_unless(&mut self, own: &Scalar, is_kept: &str) {
        let cause = format!("{} has more digits than the engine's decimals have room for", own.label);
        self.doubt(format!("({} IS NOT NULL AND {})", own.sql, not(is_kept)), cause);
    }
}

/// As near as `digits` allow to one that holds both.
fn shared(first: Width, second: Width, digits: u32) -> Width {
    narrowed(Width { whole: first.whole.max(second.whole), scale: first.scale.max(second.scale) }, digits)
}

/// Each side of the point keeps at least two fifths of the digits, if it needs them.
fn narrowed(width: Width, digits: u32) -> Width {
    let whole = width.whole.min(digits.saturating_sub(width.scale).max(digits.div_ceil(5) * 2 - 1));
    Width { whole, scale: width.scale.min(digits - whole) }
}
