//! Every global definition. A field named `id` is the number by which others refer to it.

use super::codes::{GroupType, LocationGroupType, LocationType, OldRegionType, Paradigm, Role};
use super::fields::{List, Value};
use super::record::records;
use super::references::*;

records! {
    5 ClockProperties { ticks_per_second: u64, offset: u64, length: u64, date: Option<u64> }
    6 ParadigmDefinition { paradigm: Paradigm, name: StringRef, class: u8 }
    7 ParadigmProperty { paradigm: Paradigm, property: u8, value: Value }
    8 IoParadigm {
        id: u8, identification: StringRef, name: StringRef, class: u8, flags: u32,
        properties: List<u8, (u8, Value)>,
    }
    10 Text { id: StringRef, text: String }
    11 Attribute { id: AttributeRef, name: StringRef, type_code: u8, description: Option<StringRef> }
    12 SystemNode { id: u32, name: StringRef, class: StringRef, parent: u32 }
    13 LocationGroup {
        id: LocationGroupRef, name: StringRef, group_type: LocationGroupType, node: u32,
        creator: Option<LocationGroupRef>,
    }
    14 Location {
        id: LocationRef, name: StringRef, location_type: LocationType, events: u64,
        group: LocationGroupRef,
    }
    15 Region {
        id: RegionRef, name: StringRef, description: StringRef, old_type: OldRegionType,
        file: StringRef, first_line: u32, last_line: u32, canonical_name: Option<StringRef>,
        role: Option<Role>, paradigm: Option<Paradigm>, flags: Option<u32>,
    }
    16 Callsite { id: u32, file: StringRef, line: u32, entered: RegionRef, left: RegionRef }
    17 Callpath { id: u32, parent: u32, region: RegionRef }
    18 Group {
        id: GroupRef, name: StringRef, old_type: u8, members: List<u32, u64>,
        group_type: Option<GroupType>, paradigm: Option<Paradigm>, flags: Option<u32>,
    }
    19 MetricMember {
        id: u32, name: StringRef, description: StringRef, metric_type: u8, mode: u8, type_code: u8,
        base: u8, exponent: i64, unit: StringRef,
    }
    20 MetricClass { id: MetricRef, members: List<u8, u32>, occurrence: u8, recorder: Option<u8> }
    21 MetricInstance {
        id: MetricRef, class: MetricRef, recorder: LocationRef, scope_type: u8, scope: u64
    }
    22 Comm { id: CommRef, name: StringRef, group: GroupRef, parent: CommRef, flags: Option<u32> }
    23 Parameter { id: ParameterRef, name: StringRef, parameter_type: u8 }
    24 Window { id: WindowRef, name: StringRef, comm: CommRef, flags: Option<u32> }
    25 MetricClassRecorder { metric: MetricRef, recorder: LocationRef }
    26 SystemNodeProperty { node: u32, name: StringRef, text: StringRef, value: Option<Value> }
    27 SystemNodeDomain { node: u32, domain: u8 }
    28 LocationGroupProperty {
        group: LocationGroupRef, name: StringRef, text: StringRef, value: Option<Value>
    }
    29 LocationProperty {
        location: LocationRef, name: StringRef, text: StringRef, value: Option<Value>
    }
    30 CartDimension { id: u32, name: StringRef, size: u32, is_periodic: u8 }
    31 CartTopology { id: u32, name: StringRef, comm: CommRef, dimensions: List<u8, u32> }
    32 CartCoordinate { topology: u32, rank: u32, coordinates: List<u8, u32> }
    33 SourceLine { id: SourceLineRef, file: StringRef, line: u32 }
    34 Context { id: ContextRef, region: RegionRef, line: SourceLineRef, parent: ContextRef }
    35 ContextProperty { context: ContextRef, name: StringRef, value: Value }
    /// `mode` is 0 if its period is a time, and `base` is 0 for 2 and 1 for 10.
    36 Interrupt { id: InterruptRef, name: StringRef, mode: u8, base: u8, exponent: i64, period: u64 }
    37 IoFileProperty { file: IoFileRef, name: StringRef, value: Value }
    38 IoRegularFile { id: IoFileRef, name: StringRef, node: u32 }
    39 IoDirectory { id: IoFileRef, name: StringRef, node: u32 }
    40 IoHandle {
        id: IoHandleRef, name: StringRef, file: IoFileRef, io_paradigm: u8, flags: u32,
        comm: CommRef, parent: IoHandleRef,
    }
    41 IoPreCreatedHandleState { handle: IoHandleRef, mode: u8, status_flags: u32 }
    42 CallpathParameter { callpath: u32, parameter: ParameterRef, value: Value }
    43 InterComm {
        id: CommRef, name: StringRef, first: GroupRef, second: GroupRef, parent: CommRef, flags: u32
    }
}

impl Region {
    /// With no source.
    pub fn new(id: RegionRef, name: StringRef, role: Role, paradigm: Paradigm) -> Self {
        Self {
            id,
            name,
            description: name,
            old_type: OldRegionType(0),
            file: StringRef::NONE,
            first_line: 0,
            last_line: 0,
            canonical_name: Some(name),
            role: Some(role),
            paradigm: Some(paradigm),
            flags: Some(0),
        }
    }
}

impl Group {
    /// A flag: events give ranks among all the paradigm's locations, and not in this group.
    pub const GLOBAL_MEMBERS: u32 = 1;

    pub fn new(
        id: GroupRef,
        name: StringRef,
        group_type: GroupType,
        paradigm: Paradigm,
        members: impl IntoIterator<Item = u64>,
    ) -> Self {
        let (group_type, paradigm) = (Some(group_type), Some(paradigm));
        let members = members.into_iter().collect();
        Self { id, name, old_type: 0, members, group_type, paradigm, flags: Some(0) }
    }
}

impl SystemNodeDomain {
    pub const SHARED_MEMORY: u8 = 1;
}
