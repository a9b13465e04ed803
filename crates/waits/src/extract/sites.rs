//! What the analysis needs to know about each site.

use parlens_model::{Callee, Class, Definitions, Site};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// The program's own code.
    #[default]
    Code,
    Sleep,
    /// A call that the analysis knows nothing more about.
    Call,
    Threading,
    /// This and the rest are MPI calls.
    Mpi,
    Init,
    Finalize,
    Abort,
    Flush,
    /// It returns only once its sends are complete.
    BlockingSend,
    Test,
    Probe,
    /// A probe that does not block.
    PollingProbe,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct SiteFacts {
    pub purpose: Purpose,
    /// Its interactions are in its arguments.
    pub has_arguments: bool,
    pub is_synchronous: bool,
    /// A collective that only the trace's own records can describe.
    pub needs_records: bool,
}

impl SiteFacts {
    pub fn all(definitions: &Definitions) -> Vec<Self> {
        definitions.sites.iter().map(|site| Self::of(definitions, site)).collect()
    }

    fn of(definitions: &Definitions, site: &Site) -> Self {
        let name = definitions.name_of(site);
        let name = name.strip_suffix("_c").unwrap_or(name);
        let purpose = match &site.callee {
            Callee::Mpi(_) => mpi_purpose(name),
            Callee::Named(named) => match named.class {
                Class::Mpi => mpi_purpose(name),
                Class::Threading => Purpose::Threading,
                Class::Blocking if name.contains("sleep") => Purpose::Sleep,
                class if class.is_call() => Purpose::Call,
                _ => Purpose::Code,
            },
            Callee::Function => Purpose::Code,
        };
        Self {
            purpose,
            has_arguments: matches!(site.callee, Callee::Mpi(_)),
            is_synchronous: matches!(name, "MPI_Ssend" | "MPI_Issend"),
            needs_records: matches!(site.callee, Callee::Named(_)) && is_collective(name),
        }
    }
}

fn is_collective(name: &str) -> bool {
    let name = name.strip_prefix("MPI_").unwrap_or_default();
    let name = name.strip_prefix('I').unwrap_or(name).to_lowercase();
    let stems =
        "barrier bcast gather scatter allgather alltoall allreduce reduce scan exscan neighbor_";
    stems.split(' ').any(|stem| name.starts_with(stem))
        && !name.ends_with("_local")
        && !name.ends_with("_init")
}

fn mpi_purpose(name: &str) -> Purpose {
    match name.strip_prefix("MPI_").unwrap_or_default() {
        "Init" | "Init_thread" => Purpose::Init,
        "Finalize" => Purpose::Finalize,
        "Abort" => Purpose::Abort,
        "Send" | "Ssend" | "Wait" | "Waitall" | "Waitany" | "Waitsome" => Purpose::BlockingSend,
        "Test" | "Testall" | "Testany" | "Testsome" | "Win_test" | "Parrived" => Purpose::Test,
        name if name.starts_with("Request_get_status") => Purpose::Test,
        name if name.starts_with("Win_flush") => Purpose::Flush,
        "Probe" | "Mprobe" => Purpose::Probe,
        "Iprobe" | "Improbe" => Purpose::PollingProbe,
        _ => Purpose::Mpi,
    }
}

impl Purpose {
    pub fn is_mpi(self) -> bool {
        self as u8 >= Self::Mpi as u8
    }

    pub fn is_poll(self) -> bool {
        matches!(self, Self::Test | Self::PollingProbe)
    }
}

pub fn is_poll(name: &str) -> bool {
    mpi_purpose(name).is_poll()
}
