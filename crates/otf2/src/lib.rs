//! Reads OTF2 archives of versions 1 to 3. [`format`] specifies their bytes.
//!
//! Opening one reads its global definitions and the first event. A location's own files are read
//! only when its events are, from front to back, since they have no index.

mod catalog;
mod clock;
mod file;
pub mod format;
mod groups;
mod layout;
mod local;
mod processes;
mod read;
mod regions;
mod start;
mod table;
mod write;

pub use write::NewArchive;

use catalog::{Catalog, Labels};
use clock::GlobalClock;
use format::codes::LocationType;
use format::definitions::ClockProperties;
use groups::Groups;
use layout::Layout;
use parlens_model::{BlockReader, Definitions, LocationId, Nanos, Trace};
use processes::Member;
use read::Reader;
use regions::Regions;
use rustc_hash::FxHashSet;
use start::Start;
use std::ops::Range;
use std::path::{Path, PathBuf};

const NANOSECONDS: ClockProperties =
    ClockProperties { ticks_per_second: 1_000_000_000, offset: 0, length: 0, date: None };

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0} is not an OTF2 archive")]
    NotAnArchive(PathBuf),
    #[error("{0} holds several OTF2 archives: name one, such as {1}")]
    Several(PathBuf, PathBuf),
    #[error("the OTF2 anchor {0} is damaged")]
    DamagedAnchor(PathBuf),
    #[error("the OTF2 archive {0} {1}, which parlens cannot read")]
    Unsupported(PathBuf, &'static str),
    #[error("the OTF2 archive {0} has no locations{1}")]
    Empty(PathBuf, String),
}

pub struct Archive {
    layout: Layout,
    definitions: Definitions,
    /// By location.
    members: Vec<Member>,
    regions: Regions,
    groups: Groups,
    labels: Labels,
    clock: GlobalClock,
}

impl Archive {
    /// Whether `path` is an anchor under any name, or a folder of an archive.
    pub fn is_at(path: &Path) -> bool {
        !layout::anchors(path).is_empty()
    }

    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let layout = Layout::find(path)?;
        let (mut catalog, complaint) = Catalog::read(&layout);
        let mut definitions = Definitions::default();
        if let Some(complaint) = &complaint {
            definitions.is_damaged = true;
            definitions.warnings.push(format!("{complaint}, so names and ranks may be lacking."));
            let defined: FxHashSet<_> = catalog.locations.iter().map(|it| it.id).collect();
            let lost = layout.listed_locations().into_iter().filter(|id| !defined.contains(id));
            catalog.locations.extend(lost.map(processes::undefined));
        }
        let members = processes::define(&catalog, &mut definitions);
        if members.is_empty() {
            let reason = complaint.map(|complaint| format!(": {complaint}")).unwrap_or_default();
            return Err(OpenError::Empty(path.into(), reason));
        }
        let has_streams =
            catalog.locations.iter().any(|it| it.location_type == LocationType::STREAM);
        let regions = Regions::define(&catalog, has_streams, &mut definitions);
        // Each of its processes counts time from its own start.
        definitions.has_clock_per_process =
            catalog.regions.iter().any(|region| catalog.text(region.name).starts_with("EZTrace"));
        let start = |member: &Member| Start::read(&layout, &catalog.labels, member.id);
        let first = members.iter().find_map(start);
        let clock =
            set_clock(&catalog, &mut definitions, first.as_ref(), members.iter().map(start));
        name_program(&mut definitions, first.map(|first| first.command), layout.name());
        let groups = Groups::define(&catalog, &members);
        Ok(Self { layout, definitions, members, regions, groups, labels: catalog.labels, clock })
    }
}

/// Time zero is where the archive says, unless the `first` location shows that to be wrong.
fn set_clock(
    catalog: &Catalog,
    definitions: &mut Definitions,
    first: Option<&Start>,
    all: impl Iterator<Item = Option<Start>>,
) -> GlobalClock {
    let declared = catalog.clock.as_ref().filter(|clock| clock.ticks_per_second > 0);
    if declared.is_none() {
        definitions.is_damaged = true;
        definitions.warnings.push("The clock's rate is not given: 1 GHz is assumed.".into());
    }
    let &ClockProperties { ticks_per_second, offset, length, .. } =
        declared.unwrap_or(&NANOSECONDS);
    let end = offset.saturating_add(length);
    let is_right =
        first.is_none_or(|first| (offset..=offset + (end - offset) / 2).contains(&first.tick));
    let earliest = if is_right { None } else { all.flatten().map(|start| start.tick).min() };
    let origin = earliest.unwrap_or(offset);
    let nanoseconds_per_tick = 1e9 / ticks_per_second as f64;
    let ticks = if end > origin { end - origin } else { length };
    for location in &mut definitions.locations {
        location.span.end = Nanos((ticks as f64 * nanoseconds_per_tick).ceil() as u64);
    }
    GlobalClock { origin, nanoseconds_per_tick }
}

/// Only the first process's command line is read.
fn name_program(definitions: &mut Definitions, command: Option<Vec<String>>, archive: &str) {
    let command = command.filter(|command| !command.is_empty()).unwrap_or(vec![archive.into()]);
    for process in &mut definitions.processes {
        process.program = command[0].rsplit('/').next().unwrap_or_default().into();
        process.command = vec![command[0].clone()];
    }
    definitions.processes[0].command = command;
}

impl Trace for Archive {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn read(&self, location: LocationId, window: Range<Nanos>) -> Box<dyn BlockReader + '_> {
        Box::new(Reader::<false>::new(self, location, window))
    }

    fn read_with_notes(
        &self,
        location: LocationId,
        window: Range<Nanos>,
    ) -> Box<dyn BlockReader + '_> {
        Box::new(Reader::<true>::new(self, location, window))
    }
}
