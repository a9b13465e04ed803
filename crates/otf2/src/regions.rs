//! Regions and calling contexts as sites and stacks.

use crate::catalog::Catalog;
use crate::format::codes::{OldRegionType, Paradigm, Role};
use crate::format::definitions::{Interrupt, Region};
use crate::format::references::StringRef;
use crate::table::Table;
use parlens_model::{
    Callee, Class, Definitions, FrameId, Named, Nanos, Site, SiteId, Source, Stack, StackId, Symbol,
};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const UNKNOWN: &str = "[unknown]";

/// What entering a region means.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub site: SiteId,
    /// The same for all contexts of one region, since it may be left from another.
    pub region: SiteId,
    pub is_team_barrier: bool,
}

#[derive(Default)]
pub struct Regions {
    pub on_thread: Table<Entry>,
    /// Empty unless the archive has streams.
    pub on_stream: Table<Entry>,
    pub contexts: Table<(Entry, StackId)>,
    /// Of the interrupts that come at fixed times.
    pub periods: Table<Nanos>,
}

impl Regions {
    pub fn define(catalog: &Catalog, has_streams: bool, definitions: &mut Definitions) -> Self {
        definitions.frames = vec![vec![Symbol { function: UNKNOWN.into(), source: None }]];
        definitions.stacks = vec![Stack { parent: StackId::EMPTY, frame: FrameId::UNKNOWN }];
        // EZTrace defines each region once for each rank.
        let mut known = FxHashMap::default();
        let mut site = |name: &str, class, source: Option<Source>| {
            *known.entry((name.to_owned(), class, source.clone())).or_insert_with(|| {
                let callee = Callee::Named(Named { name: name.into(), class, source });
                definitions.sites.push(Site { callee, stack: StackId::EMPTY, launch: Vec::new() });
                SiteId(definitions.sites.len() as u32 - 1)
            })
        };
        site(UNKNOWN, Class::Function, None);
        let mut regions = Self::default();
        for region in &catalog.regions {
            let name = Some(catalog.text(region.name)).filter(|name| !name.is_empty());
            let name = name.unwrap_or(UNKNOWN);
            let (role, paradigm) = purpose(region, name);
            let name = mpi_name(name).filter(|_| paradigm == Paradigm::MPI).unwrap_or(name);
            let name = parlens_symbols::kernel_name(name);
            let mut entry = |class| {
                let site = site(&name, class, source(catalog, region.file, region.first_line));
                let is_barrier = matches!(role, Role::BARRIER | Role::IMPLICIT_BARRIER);
                Entry {
                    site,
                    region: site,
                    is_team_barrier: is_barrier && paradigm == Paradigm::OPENMP,
                }
            };
            regions.on_thread.insert(region.id.0, entry(class(role, paradigm)));
            if has_streams {
                let class =
                    if role == Role::ARTIFICIAL { Class::Annotation } else { Class::Kernel };
                regions.on_stream.insert(region.id.0, entry(class));
            }
        }
        regions.define_contexts(catalog, definitions);
        regions.periods = catalog.interrupts.iter().filter_map(period).collect();
        regions
    }

    /// A context is a stack. It is also a site, whose own stack is that of its caller.
    fn define_contexts(&mut self, catalog: &Catalog, definitions: &mut Definitions) {
        let mut frames = FxHashMap::default();
        for context in &catalog.contexts {
            let entry = self.on_thread.get(context.region.0).copied().unwrap_or_default();
            let parent = self.contexts.get(context.parent.0).map_or(StackId::EMPTY, |it| it.1);
            let site = Site { stack: parent, ..definitions.sites[entry.site.index()].clone() };
            let frame = *frames.entry((entry.site, context.line)).or_insert_with(|| {
                let line = catalog.lines.get(context.line.0);
                let source = line.and_then(|line| source(catalog, line.file, line.line));
                let function = definitions.name_of(&site).into();
                definitions.frames.push(vec![Symbol { function, source }]);
                FrameId(definitions.frames.len() as u32 - 1)
            });
            let entry = Entry { site: SiteId(definitions.sites.len() as u32), ..entry };
            self.contexts.insert(context.id.0, (entry, StackId(definitions.stacks.len() as u32)));
            definitions.sites.push(site);
            definitions.stacks.push(Stack { parent, frame });
        }
    }
}

fn source(catalog: &Catalog, file: StringRef, line: u32) -> Option<Source> {
    let file = catalog.text(file);
    (!file.is_empty() && line != 0 && line != u32::MAX).then(|| Source { file: file.into(), line })
}

fn period(interrupt: &Interrupt) -> Option<(u32, Nanos)> {
    let base: f64 = if interrupt.base == 0 { 2.0 } else { 10.0 };
    let seconds = interrupt.period as f64 * base.powf(interrupt.exponent as f64);
    (interrupt.mode == 0).then_some((interrupt.id.0, Nanos::from_seconds(seconds)))
}

/// Version 1.0 gives no paradigm, and EZTrace calls everything the user's.
fn purpose(region: &Region, name: &str) -> (Role, Paradigm) {
    let says_nothing = matches!(region.paradigm, None | Some(Paradigm::USER | Paradigm::UNKNOWN));
    if says_nothing && let Some(purpose) = purpose_by_name(name) {
        return purpose;
    }
    match (region.role, region.paradigm) {
        (Some(role), Some(paradigm)) => (role, paradigm),
        _ => match region.old_type {
            OldRegionType::BARRIER | OldRegionType::IMPLICIT_BARRIER => {
                (Role::BARRIER, Paradigm::OPENMP)
            }
            OldRegionType::CRITICAL
            | OldRegionType::ATOMIC
            | OldRegionType::FLUSH
            | OldRegionType::WRAPPER
            | OldRegionType::TASK_WAIT
            | OldRegionType::TASK_CREATE
            | OldRegionType::ORDERED => (Role::WRAPPER, Paradigm::OPENMP),
            _ => (Role::FUNCTION, Paradigm::UNKNOWN),
        },
    }
}

/// The C name of an MPI function, which EZTrace gives as Fortran's `mpi_send_`.
fn mpi_name(name: &str) -> Option<&'static str> {
    static NAMES: LazyLock<FxHashMap<String, &str>> = LazyLock::new(|| {
        let names = parlens_mpi::functions().iter().map(|function| function.name.as_str());
        names.map(|name| (name.to_lowercase(), name)).collect()
    });
    let name = name.trim_end_matches('_').to_lowercase();
    name.starts_with("mpi_").then(|| NAMES.get(&name).copied())?
}

fn purpose_by_name(name: &str) -> Option<(Role, Paradigm)> {
    match name.to_lowercase().as_str() {
        name if mpi_name(name).is_some() => Some((Role::FUNCTION, Paradigm::MPI)),
        "openmp barrier" | "openmp implicit barrier" => Some((Role::BARRIER, Paradigm::OPENMP)),
        "openmp task wait" | "openmp set lock" | "openmp set nest lock" => {
            Some((Role::WRAPPER, Paradigm::OPENMP))
        }
        name if name.starts_with("pthread_") => Some((Role::WRAPPER, Paradigm::PTHREAD)),
        _ => None,
    }
}

fn class(role: Role, paradigm: Paradigm) -> Class {
    match (paradigm, role) {
        (Paradigm::MPI, _) => Class::Mpi,
        (Paradigm::CUDA | Paradigm::HIP | Paradigm::OPENCL, _) => Class::GpuCall,
        (
            Paradigm::OPENMP | Paradigm::PTHREAD,
            Role::WRAPPER
            | Role::BARRIER
            | Role::IMPLICIT_BARRIER
            | Role::CRITICAL
            | Role::ATOMIC
            | Role::FLUSH
            | Role::ORDERED
            | Role::TASK_CREATE
            | Role::TASK_WAIT
            | Role::THREAD_CREATE
            | Role::THREAD_WAIT,
        ) => Class::Threading,
        (_, Role::FILE_IO | Role::FILE_METADATA) => Class::Blocking,
        _ => Class::Function,
    }
}
