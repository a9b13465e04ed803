//! LEB128 integers, with zigzag for signed ones. Written through a raw cursor, because the
//! recorder and the collector check for room once per event and not once per byte.

/// The most bytes that one integer takes.
pub const MAX_LEN: usize = 10;

/// Writes `value` at `cursor` and returns the position after it.
///
/// # Safety
/// `cursor` must have room for [`MAX_LEN`] bytes.
#[inline(always)]
pub unsafe fn write(mut cursor: *mut u8, mut value: u64) -> *mut u8 {
    // SAFETY: the caller promises room for the longest encoding.
    unsafe {
        while value > 0x7f {
            *cursor = value as u8 | 0x80;
            cursor = cursor.add(1);
            value >>= 7;
        }
        *cursor = value as u8;
        cursor.add(1)
    }
}

#[inline(always)]
pub fn push(bytes: &mut Vec<u8>, value: u64) {
    bytes.reserve(MAX_LEN);
    // SAFETY: the room was just reserved, and every byte below the new length has been written.
    unsafe {
        let start = bytes.as_mut_ptr();
        let end = write(start.add(bytes.len()), value);
        bytes.set_len(end.offset_from_unsigned(start));
    }
}

/// Takes one integer off the front of `bytes`; `None` if it is cut short or too long.
#[inline(always)]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    if first < 0x80 {
        return Some(first.into());
    }
    let mut value = u64::from(first & 0x7f);
    for shift in (7..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Takes a length and then that many bytes off the front of `bytes`.
#[inline(always)]
pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take(bytes)?;
    bytes.split_off(..usize::try_from(len).ok()?)
}

#[inline(always)]
pub fn push_bytes(bytes: &mut Vec<u8>, content: &[u8]) {
    push(bytes, content.len() as u64);
    bytes.extend_from_slice(content);
}

#[inline(always)]
pub const fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
pub const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn signed_values_come_back(value: i64, shift in 0..64u32) {
            let value = value >> shift;
            let mut bytes = Vec::new();
            push(&mut bytes, zigzag(value));
            prop_assert_eq!(take(&mut &bytes[..bytes.len() - 1]), None);
            let mut rest = &bytes[..];
            prop_assert_eq!(take(&mut rest).map(unzigzag), Some(value));
            prop_assert!(rest.is_empty());
        }
    }
}
