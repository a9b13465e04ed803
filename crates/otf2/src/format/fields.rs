//! How a record's fields are encoded.
//!
//! | type | bytes |
//! |---|---|
//! | `u8` | itself |
//! | `u32`, `u64`, `i64` | how many bytes follow, or 255 for a value with all bits set; the low bytes |
//! | [`Full`], `f64` | 8 bytes |
//! | `String` | text, and a zero |
//! | [`List`] | its length; the elements |
//! | `Option` | a field that a later version added: nothing if the record ends here |
//! | [`Value`] | a type's code; a value of that type |
//!
//! Numbers are in the byte order of the machine that wrote them. Ours are little-endian.

use super::references::{Kind, Names};
use std::fmt::Write;
use std::marker::PhantomData;

const ALL_BITS: u8 = 0xff;

/// A place in some bytes. A read may pass `end`, which [`Self::is_overrun`] then tells.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
    pub end: usize,
    pub is_big_endian: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], is_big_endian: bool) -> Self {
        Self { bytes, position: 0, end: bytes.len(), is_big_endian }
    }

    #[inline(always)]
    pub fn is_overrun(&self) -> bool {
        self.position > self.end
    }

    #[inline(always)]
    pub fn read<T: Field>(&mut self) -> Option<T> {
        T::read(self)
    }

    /// A number of up to 8 bytes.
    #[inline(always)]
    fn number(&mut self, len: usize) -> Option<u64> {
        let rest = self.bytes.get(self.position..)?;
        self.position += len;
        match rest.first_chunk() {
            Some(&word) if !self.is_big_endian => {
                Some(u64::from_le_bytes(word) & ((1u128 << (8 * len)) - 1) as u64)
            }
            _ => Some(number_by_bytes(rest.get(..len)?, self.is_big_endian)),
        }
    }

    /// `count` elements. A damaged count cannot make it allocate more than the record is long.
    pub fn list<T: Field>(&mut self, count: u64) -> Option<Vec<T>> {
        let fits = count <= self.end.saturating_sub(self.position) as u64;
        fits.then(|| (0..count).map(|_| self.read()).collect())?
    }
}

#[cold]
fn number_by_bytes(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
}

pub trait Field: Sized {
    fn read(cursor: &mut Cursor) -> Option<Self>;
    fn write(&self, out: &mut Vec<u8>);
    fn show(&self, names: &dyn Names, out: &mut String);
}

pub(super) fn append(out: &mut String, value: impl std::fmt::Display) {
    let _ = write!(out, "{value}");
}

impl Field for u8 {
    #[inline(always)]
    fn read(cursor: &mut Cursor) -> Option<Self> {
        cursor.position += 1;
        cursor.bytes.get(cursor.position - 1).copied()
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn show(&self, _: &dyn Names, out: &mut String) {
        append(out, self);
    }
}

macro_rules! compressed {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn read(cursor: &mut Cursor) -> Option<Self> {
                match cursor.read::<u8>()? {
                    len if usize::from(len) <= size_of::<Self>() => {
                        Some(cursor.number(len.into())? as Self)
                    }
                    len => (len == ALL_BITS).then_some(!0),
                }
            }

            fn write(&self, out: &mut Vec<u8>) {
                if *self == !0 {
                    return out.push(ALL_BITS);
                }
                let len = (Self::BITS - self.leading_zeros()).div_ceil(8);
                out.push(len as u8);
                out.extend(&self.to_le_bytes()[..len as usize]);
            }

            /// All bits set, in an unsigned field, means that it is undefined.
            fn show(&self, _: &dyn Names, out: &mut String) {
                if *self == Self::MAX && Self::MIN == 0 { out.push('-') } else { append(out, self) }
            }
        }
    )*};
}

compressed!(u32, u64, i64);

/// A number that is not compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Full(pub u64);

impl Field for Full {
    #[inline(always)]
    fn read(cursor: &mut Cursor) -> Option<Self> {
        cursor.number(8).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.0.to_le_bytes());
    }

    fn show(&self, _: &dyn Names, out: &mut String) {
        append(out, self.0);
    }
}

impl Field for f64 {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        cursor.number(8).map(Self::from_bits)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn show(&self, _: &dyn Names, out: &mut String) {
        append(out, self);
    }
}

impl Field for String {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let rest = cursor.bytes.get(cursor.position..cursor.end)?;
        let len = rest.iter().position(|&byte| byte == 0)?;
        cursor.position += len + 1;
        Some(Self::from_utf8_lossy(&rest[..len]).into_owned())
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.bytes().chain([0]));
    }

    fn show(&self, _: &dyn Names, out: &mut String) {
        append(out, format_args!("{self:?}"));
    }
}

impl<T: Field> Field for Option<T> {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        if cursor.position < cursor.end { cursor.read().map(Some) } else { Some(None) }
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write(out));
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        self.iter().for_each(|value| value.show(names, out));
    }
}

/// A key and its value.
impl<K: Field, V: Field> Field for (K, V) {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        Some((cursor.read()?, cursor.read()?))
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        self.0.show(names, out);
        out.push(':');
        self.1.show(names, out);
    }
}

/// Elements, after their number as a `Count`.
#[derive(Debug, Clone, PartialEq)]
pub struct List<Count, T>(pub Vec<T>, PhantomData<Count>);

impl<Count, T> FromIterator<T> for List<Count, T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self(elements.into_iter().collect(), PhantomData)
    }
}

impl<Count: Field + Into<u64> + TryFrom<usize>, T: Field> Field for List<Count, T> {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let count = cursor.read::<Count>()?.into();
        Some(Self(cursor.list(count)?, PhantomData))
    }

    fn write(&self, out: &mut Vec<u8>) {
        Count::try_from(self.0.len()).ok().expect("a list that fits its count").write(out);
        self.0.iter().for_each(|element| element.write(out));
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        out.push('[');
        for (position, element) in self.0.iter().enumerate() {
            out.extend((position > 0).then_some(','));
            element.show(names, out);
        }
        out.push(']');
    }
}

/// An attribute's or a property's value, with the bits that its type has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub type_code: u8,
    pub bits: u64,
}

impl Value {
    const FLOAT: u8 = 9;
    const DOUBLE: u8 = 10;
    /// From here on types are references, in the order of [`Kind`].
    const FIRST_REFERENCE: u8 = 11;

    /// Types 1 to 4 are unsigned integers of 8 to 64 bits, and 5 to 8 signed ones.
    fn width(type_code: u8) -> usize {
        match type_code {
            1..=8 => 1 << ((type_code - 1) % 4),
            Self::DOUBLE => 8,
            _ if Self::kind(type_code) == Some(Kind::Location) => 8,
            _ => 4,
        }
    }

    fn is_compressed(type_code: u8) -> bool {
        Self::width(type_code) >= 4 && !matches!(type_code, Self::FLOAT | Self::DOUBLE)
    }

    fn kind(type_code: u8) -> Option<Kind> {
        Kind::from_code(type_code.checked_sub(Self::FIRST_REFERENCE)?)
    }
}

impl Field for Value {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let type_code = cursor.read()?;
        let bits = match (Self::is_compressed(type_code), Self::width(type_code)) {
            (true, 4) => cursor.read::<u32>()?.into(),
            (true, _) => cursor.read()?,
            (false, width) => cursor.number(width)?,
        };
        Some(Self { type_code, bits })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.type_code);
        match (Self::is_compressed(self.type_code), Self::width(self.type_code)) {
            (true, 4) => (self.bits as u32).write(out),
            (true, _) => self.bits.write(out),
            (false, width) => out.extend(&self.bits.to_le_bytes()[..width]),
        }
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        let unused = 64 - 8 * Self::width(self.type_code);
        match (self.type_code, Self::kind(self.type_code)) {
            (_, Some(kind)) => out.push_str(&names.name(kind, self.bits)),
            (5..=8, _) => append(out, (self.bits as i64) << unused >> unused),
            (Self::FLOAT, _) => append(out, f32::from_bits(self.bits as u32)),
            (Self::DOUBLE, _) => append(out, f64::from_bits(self.bits)),
            _ => append(out, self.bits),
        }
    }
}

/// A [`Value`] of 64 bits that is compressed whatever its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MetricValue(pub Value);

impl Field for MetricValue {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        Some(Self(Value { type_code: cursor.read()?, bits: cursor.read()? }))
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.0.type_code, self.0.bits).write(out);
    }

    fn show(&self, names: &dyn Names, out: &mut String) {
        self.0.show(names, out);
    }
}
