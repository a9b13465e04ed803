//! The global definitions as they are in the file, which may give them in any order.

use crate::file::Bodies;
use crate::format::Record;
use crate::format::definitions::*;
use crate::format::fields::Cursor;
use crate::format::references::{Kind, StringRef};
use crate::layout::Layout;
use crate::table::Table;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Catalog {
    pub clock: Option<ClockProperties>,
    pub nodes: Table<SystemNode>,
    pub shared_memory_nodes: FxHashSet<u32>,
    pub location_groups: Table<LocationGroup>,
    pub locations: Vec<Location>,
    pub regions: Vec<Region>,
    pub groups: Vec<Group>,
    pub comms: Vec<Comm>,
    pub inter_comms: Vec<InterComm>,
    pub windows: Vec<Window>,
    pub lines: Table<SourceLine>,
    pub contexts: Vec<Context>,
    pub interrupts: Vec<Interrupt>,
    pub labels: Labels,
}

/// What definitions are called.
#[derive(Default)]
pub struct Labels {
    strings: Table<String>,
    names: FxHashMap<(Kind, u64), StringRef>,
    metric_members: Table<StringRef>,
    /// A class's members, and an instance's class.
    metric_classes: Table<Vec<u32>>,
    metric_instances: Table<u32>,
}

impl Catalog {
    /// With what is wrong with the file, if anything.
    pub fn read(layout: &Layout) -> (Self, Option<String>) {
        let (mut catalog, (name, file)) = (Self::default(), layout.global_definitions());
        let pause = file.visit_all(&mut Bodies(|id, body: Cursor| catalog.define(id, body)));
        (catalog, pause.complaint(&name))
    }

    pub fn text(&self, string: StringRef) -> &str {
        self.labels.text(string)
    }

    fn define(&mut self, id: u8, body: Cursor) -> Option<()> {
        /// Reads a record and notes its name.
        macro_rules! named {
            ($record:ident, $kind:ident) => {{
                let record = $record::read(body)?;
                self.labels.names.insert((Kind::$kind, record.id.0.into()), record.name);
                record
            }};
        }
        match id {
            ClockProperties::ID => self.clock = Some(Record::read(body)?),
            Text::ID => Text::read(body).map(|it| self.labels.strings.insert(it.id.0, it.text))?,
            SystemNode::ID => SystemNode::read(body).map(|it| self.nodes.insert(it.id, it))?,
            SystemNodeDomain::ID => {
                let SystemNodeDomain { node, domain } = Record::read(body)?;
                let is_shared = domain == SystemNodeDomain::SHARED_MEMORY;
                self.shared_memory_nodes.extend(is_shared.then_some(node));
            }
            LocationGroup::ID => {
                let group = named!(LocationGroup, LocationGroup);
                self.location_groups.insert(group.id.0, group);
            }
            Location::ID => self.locations.push(named!(Location, Location)),
            Region::ID => self.regions.push(named!(Region, Region)),
            Group::ID => self.groups.push(named!(Group, Group)),
            Comm::ID => self.comms.push(named!(Comm, Comm)),
            InterComm::ID => self.inter_comms.push(named!(InterComm, Comm)),
            Window::ID => self.windows.push(named!(Window, Window)),
            SourceLine::ID => SourceLine::read(body).map(|it| self.lines.insert(it.id.0, it))?,
            Context::ID => self.contexts.push(Record::read(body)?),
            Interrupt::ID => self.interrupts.push(named!(Interrupt, Interrupt)),
            Attribute::ID => _ = named!(Attribute, Attribute),
            Parameter::ID => _ = named!(Parameter, Parameter),
            IoRegularFile::ID => _ = named!(IoRegularFile, IoFile),
            IoDirectory::ID => _ = named!(IoDirectory, IoFile),
            IoHandle::ID => _ = named!(IoHandle, IoHandle),
            _ => self.labels.define_metric(id, body)?,
        }
        Some(())
    }
}

impl Labels {
    /// Empty if it is not defined.
    pub fn text(&self, string: StringRef) -> &str {
        self.strings.get(string.0).map_or("", String::as_str)
    }

    /// By its global number. A metric's name lists what it counts.
    pub fn name(&self, kind: Kind, number: u64) -> Option<String> {
        let name = match kind {
            Kind::String => self.strings.get(number)?.clone(),
            Kind::Metric => {
                let class = self.metric_instances.get(number).map_or(number, |&class| class.into());
                let members = self.metric_classes.get(class)?.iter();
                let names = members.filter_map(|&member| self.metric_members.get(member));
                names.map(|&name| self.text(name)).collect::<Vec<_>>().join(",")
            }
            _ => self.text(*self.names.get(&(kind, number))?).into(),
        };
        Some(name).filter(|name| kind == Kind::String || !name.is_empty())
    }

    fn define_metric(&mut self, id: u8, body: Cursor) -> Option<()> {
        match id {
            MetricMember::ID => {
                MetricMember::read(body).map(|it| self.metric_members.insert(it.id, it.name))
            }
            MetricClass::ID => {
                MetricClass::read(body).map(|it| self.metric_classes.insert(it.id.0, it.members.0))
            }
            MetricInstance::ID => MetricInstance::read(body)
                .map(|it| self.metric_instances.insert(it.id.0, it.class.0)),
            _ => Some(()),
        }
    }
}
