//! Asks the kernel what is mapped at an address. The loader could say too, but only under its lock.

use rustix::fs::{Mode, OFlags};
use std::ops::Range;

/// Holds the longest line: a path of 4096 bytes, and the fields before it.
pub type Buffer = [u8; 8192];

pub struct Mapping<'a> {
    pub range: Range<u64>,
    pub is_executable: bool,
    /// Where the same file's first byte is mapped.
    pub file_start: u64,
    pub inode: u64,
    pub path: &'a [u8],
}

pub fn find(address: u64, buffer: &mut Buffer) -> Option<Mapping<'_>> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let file = rustix::fs::open(c"/proc/thread-self/maps", flags, Mode::empty()).ok()?;
    let (mut unread, mut last_file) = (0..0, (0, 0));
    loop {
        let Some(len) = buffer[unread.clone()].iter().position(|&byte| byte == b'\n') else {
            buffer.copy_within(unread.clone(), 0);
            let added =
                rustix::io::read(&file, &mut buffer[unread.len()..]).ok().filter(|&len| len > 0)?;
            unread = 0..unread.len() + added;
            continue;
        };
        let line = unread.start..unread.start + len;
        unread.start += len + 1;
        let (mapping, offset) = parse(&buffer[line.clone()])?;
        if offset == 0 && mapping.inode != last_file.0 || mapping.inode == 0 {
            last_file = (mapping.inode, mapping.range.start);
        }
        if mapping.range.end > address {
            let (mapping, _) = parse(&buffer[line])?;
            let file_start = if last_file.0 == mapping.inode { last_file.1 } else { 0 };
            return mapping.range.contains(&address).then_some(Mapping { file_start, ..mapping });
        }
    }
}

/// Reads `start-end permissions offset device inode path`.
fn parse(line: &[u8]) -> Option<(Mapping<'_>, u64)> {
    let number = |text: &[u8], radix| u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut ends = fields.next()?.split(|&byte| byte == b'-');
    let range = number(ends.next()?, 16)?..number(ends.next()?, 16)?;
    let is_executable = fields.next()?.contains(&b'x');
    let (offset, inode) = (number(fields.next()?, 16)?, number(fields.nth(1)?, 10)?);
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    Some((Mapping { range, is_executable, file_start: 0, inode, path }, offset))
}
