//! Builds small archives, and reads them into lists.

use parlens_model::{Block, EventKind, Exit, Interaction, LocationId, Nanos, Trace};
use parlens_otf2::format::chunks::Writer;
use parlens_otf2::format::codes::*;
use parlens_otf2::format::definitions::*;
use parlens_otf2::format::references::*;
use parlens_otf2::{Archive, NewArchive};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const WORLD: CommRef = CommRef(0);

/// An archive with one thread for each rank, and a tick of a nanosecond.
pub struct Sketch {
    folder: TempDir,
    pub archive: NewArchive,
    pub locals: Vec<Writer>,
    pub events: Vec<Writer>,
    regions: u32,
    groups: u32,
}

impl Sketch {
    pub fn new(ranks: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let mut archive = NewArchive::create(folder.path()).unwrap();
        let (ticks_per_second, date) = (1_000_000_000, None);
        archive.define(&ClockProperties { ticks_per_second, offset: 0, length: 1 << 20, date });
        let name = archive.string("node");
        archive.define(&SystemNode { id: 0, name, class: name, parent: u32::MAX });
        for rank in 0..ranks {
            let (group, group_type) = (LocationGroupRef(rank), LocationGroupType::PROCESS);
            archive.define(&LocationGroup { id: group, name, group_type, node: 0, creator: None });
            let (id, location_type) = (LocationRef(rank.into()), LocationType::THREAD);
            archive.define(&Location { id, name, location_type, events: 1, group });
        }
        let (locals, events) = (0..ranks).map(|_| NewArchive::new_location()).unzip();
        let mut sketch = Self { folder, archive, locals, events, regions: 0, groups: 0 };
        let all: Vec<u64> = (0..ranks.into()).collect();
        sketch.group(GroupType::COMM_LOCATIONS, Paradigm::MPI, &all);
        sketch.comm(WORLD, Paradigm::MPI, &all);
        sketch
    }

    pub fn region(&mut self, name: &str, role: Role, paradigm: Paradigm) -> RegionRef {
        let (id, name) = (RegionRef(self.regions), self.archive.string(name));
        self.regions += 1;
        self.archive.define(&Region::new(id, name, role, paradigm));
        id
    }

    pub fn function(&mut self, name: &str) -> RegionRef {
        self.region(name, Role::FUNCTION, Paradigm::USER)
    }

    pub fn group(
        &mut self,
        group_type: GroupType,
        paradigm: Paradigm,
        members: &[u64],
    ) -> GroupRef {
        let (id, members) = (GroupRef(self.groups), members.iter().copied());
        self.archive.define(&Group::new(id, StringRef(0), group_type, paradigm, members));
        self.groups += 1;
        id
    }

    pub fn comm(&mut self, id: CommRef, paradigm: Paradigm, members: &[u64]) {
        let group = self.group(GroupType::COMM_GROUP, paradigm, members);
        self.archive.define(&Comm {
            id,
            name: StringRef(0),
            group,
            parent: CommRef::NONE,
            flags: None,
        });
    }

    pub fn finish(self) -> TempDir {
        for (id, (local, events)) in (0..).zip(self.locals.into_iter().zip(self.events)) {
            self.archive.add_location(LocationRef(id), local, events).unwrap();
        }
        self.archive.finish().unwrap();
        self.folder
    }
}

/// All that a reader gives for one location.
#[derive(Default)]
pub struct Listing {
    /// As `enter NAME`, `leave NAME`, `abandon NAME`, `sample STACK` or a note.
    pub events: Vec<(u64, String)>,
    pub interactions: Vec<Interaction>,
    pub records: u64,
    pub remarks: Vec<String>,
    pub errors: Vec<String>,
}

impl Listing {
    /// Checks what every reader promises, whatever its input.
    pub fn of(archive: &Archive, location: usize, with_notes: bool) -> Self {
        let (id, always) = (LocationId(location as u32), Nanos::ZERO..Nanos::MAX);
        let mut reader =
            if with_notes { archive.read_with_notes(id, always) } else { archive.read(id, always) };
        let (mut listing, mut block, mut open, mut time) =
            (Self::default(), Block::default(), Vec::new(), Nanos::ZERO);
        let definitions = archive.definitions();
        let name =
            |site: parlens_model::SiteId| definitions.name_of(&definitions.sites[site.index()]);
        while let Some(outcome) = reader.next(&mut block) {
            if let Err(error) = outcome {
                listing.errors.push(error);
                continue;
            }
            assert_eq!(block.open, open);
            listing.records += block.records.unwrap();
            listing.remarks.append(&mut block.remarks);
            for event in &block.events {
                assert!(time.max(block.span.start) <= event.time && event.time <= block.span.end);
                time = event.time;
                let text = match event.kind {
                    EventKind::Enter(call) => {
                        open.push(call);
                        format!("enter {}", name(call.site))
                    }
                    EventKind::Leave { exit, .. } => {
                        let verb = if exit == Exit::Abandoned { "abandon" } else { "leave" };
                        format!("{verb} {}", name(open.pop().unwrap().site))
                    }
                    EventKind::Sample { stack, weight } => {
                        let symbols = definitions
                            .frames_of(stack)
                            .flat_map(|it| &definitions.frames[it.index()]);
                        let lines: Vec<_> = symbols
                            .map(|it| (&it.function, it.source.as_ref().map(|at| at.line)))
                            .collect();
                        format!("sample {} {lines:?}", weight.0)
                    }
                    EventKind::Note(text) => {
                        String::from_utf8(text.of(&block.arguments).into()).unwrap()
                    }
                    EventKind::Interaction(position) => {
                        listing.interactions.push(block.interactions[position as usize]);
                        continue;
                    }
                    _ => continue,
                };
                listing.events.push((time.0, text));
            }
        }
        assert_eq!(reader.progress(), 1.0);
        listing
    }

    pub fn of_all(folder: &Path) -> Vec<Self> {
        let archive = Archive::open(folder).unwrap();
        (0..archive.definitions().locations.len()).map(|it| Self::of(&archive, it, false)).collect()
    }

    pub fn texts(&self) -> Vec<&str> {
        self.events.iter().map(|(_, text)| text.as_str()).collect()
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().expect("the OTF2 tools: see scripts/install-test-deps");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The archive that `every_record.c` writes.
pub fn every_record() -> TempDir {
    let (folder, source) = (TempDir::new().unwrap(), "tests/programs/every_record.c");
    let program = folder.path().join("every_record");
    output(Command::new("gcc").arg(source).arg("-lopen-trace-format2").arg("-o").arg(&program));
    output(Command::new(program).arg(folder.path()));
    folder
}

pub fn corpus() -> Option<PathBuf> {
    std::env::var_os("PARLENS_CORPUS").map(PathBuf::from)
}
