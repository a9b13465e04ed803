//! The extents of functions according to `.eh_frame`, which survives stripping.

use std::cell::OnceCell;
use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, FrameDescriptionEntry, ParsedEhFrameHdr,
    UnwindSection,
};
use object::Object;

use crate::elf::{Elf, Reader};

pub struct UnwindTable<'data> {
    section: EhFrame<Reader<'data>>,
    bases: BaseAddresses,
    header: Option<ParsedEhFrameHdr<Reader<'data>>>,
    /// Stands in for the header's search table, which static executables may lack.
    sorted_extents: OnceCell<Vec<Range<u64>>>,
}

impl<'data> UnwindTable<'data> {
    pub fn new(file: &Elf<'data>) -> Self {
        let address_size = if file.object.is_64() { 8 } else { 4 };
        let bases = BaseAddresses::default()
            .set_eh_frame(file.section_address(".eh_frame"))
            .set_eh_frame_hdr(file.section_address(".eh_frame_hdr"))
            .set_text(file.section_address(".text"));
        let mut section = EhFrame::from(file.section(Some(".eh_frame")));
        section.set_address_size(address_size);
        let header =
            EhFrameHdr::from(file.section(Some(".eh_frame_hdr"))).parse(&bases, address_size).ok();
        Self { section, bases, header, sorted_extents: OnceCell::new() }
    }

    /// The last function that starts at or before `address`. It may also end before it.
    pub fn at_or_before(&self, address: u64) -> Option<Range<u64>> {
        let found = self.search_header(address).or_else(|| {
            let extents = self.sorted_extents.get_or_init(|| self.read_all());
            let after = extents.partition_point(|extent| extent.start <= address);
            extents[..after].last().cloned()
        });
        found.filter(|extent| extent.start <= address)
    }

    fn search_header(&self, address: u64) -> Option<Range<u64>> {
        let header = self.header.as_ref()?;
        let entry = header.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
        let offset = entry.checked_sub(header.eh_frame_ptr().direct().ok()?)?;
        let offset = usize::try_from(offset).ok()?.into();
        let entry = self.section.fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset);
        Some(extent(&entry.ok()?))
    }

    fn read_all(&self) -> Vec<Range<u64>> {
        let mut extents = Vec::new();
        let mut entries = self.section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                extents.push(extent(&entry));
            }
        }
        extents.sort_unstable_by_key(|extent| extent.start);
        extents
    }
}

fn extent(entry: &FrameDescriptionEntry<Reader>) -> Range<u64> {
    entry.initial_address()..entry.initial_address().saturating_add(entry.len())
}
