//! Recognises launchers, and the launch that this process belongs to.

use crate::{Settings, stable_hash};
use std::env::{var, var_os};
use std::fs;

/// AddressSanitizer refuses to run unless it is the first library, or is told not to mind.
pub const ASAN_OPTIONS: (&str, &str) = ("ASAN_OPTIONS", "verify_asan_link_order=0");

/// Has Open MPI 4's `mpirun` start its daemons on other nodes with the recorder in their
/// environment, for the ranks to inherit. It has two ways to pass a variable on, but either makes it
/// abort if the user has chosen the other. Version 5 would misread this setting.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn forward_from_open_mpi_4(program: &str, settings: &Settings) {
    const AGENT: &str = "OMPI_MCA_orte_launch_agent";
    let preload = var("LD_PRELOAD").unwrap_or_default();
    if let ("orterun", Some(recorder)) =
        (program, preload.split(':').find(|path| path.ends_with("/libparlens.so")))
    {
        let (agent, (name, value)) = (var(AGENT).unwrap_or("orted".into()), ASAN_OPTIONS);
        let variables = format!(
            "LD_PRELOAD={recorder} {}={} {name}={value}",
            Settings::VARIABLE,
            settings.encode()
        );
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var(AGENT, format!("env {variables} {agent}")) };
    }
}

/// The libraries in a value of `LD_PRELOAD`.
pub fn preloaded(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b": ".contains(byte)).filter(|path| !path.is_empty())
}

/// Whether a library is a recorder: one that was put on disk, or one in a collector's memory.
pub fn is_recorder(path: &[u8]) -> bool {
    path.ends_with(b"/libparlens.so") || path.starts_with(b"/proc/")
}

/// Programs that only start ranks. They pass the recorder on, and are not recorded themselves.
pub fn is_launcher(program: &str) -> bool {
    const NAMES: &str = "mpirun mpiexec oshrun shmemrun orterun orted prterun prted prte prun srun \
        aprun jsrun ssh rsh mpirun_rsh mpispawn hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy";
    NAMES.split(' ').any(|name| program.split('.').next() == Some(name))
}

/// Shells, and other programs whose work is to run another.
pub fn is_wrapper(program: &str) -> bool {
    const NAMES: &str = "sh bash dash zsh ksh csh tcsh busybox env time timeout nice nohup setsid \
        stdbuf taskset numactl hwloc-bind unshare ip";
    NAMES.split(' ').any(|name| name == program)
}

/// The rank that a launcher has given this process, or one of its ancestors.
pub fn rank() -> Option<u32> {
    const VARIABLES: &str =
        "OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK PALS_RANKID ALPS_APP_PE FLUX_TASK_RANK";
    let slurm = slurm_step().map(|_| "SLURM_PROCID");
    VARIABLES.split(' ').chain(slurm).find_map(|name| var(name).ok()?.parse().ok())
}

/// A number that all ranks of this launch agree on. `None` if no launcher started this process.
///
/// MPI's own launchers come first, because they often run inside a step of the batch system,
/// whose variables then differ from node to node.
pub fn identity() -> Option<u64> {
    let name = open_mpi()
        .or_else(hydra)
        // Intel MPI's proxies form a tree instead, and it names the job itself.
        .or_else(|| joined(&["I_MPI_HYDRA_UUID"]))
        .or_else(slurm_step)
        .or_else(|| joined(&["PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID", "PMIX_NAMESPACE"]))
        .or_else(|| joined(&["MPIRUN_ID", "PMI_KVSNAME", "PMI_JOBID"]))?;
    Some(stable_hash(name.bytes()))
}

fn joined(variables: &[&str]) -> Option<String> {
    let values: Vec<String> = variables.iter().filter_map(|name| var(name).ok()).collect();
    (!values.is_empty()).then(|| values.join(" "))
}

/// Open MPI 4 names a job by 16 bits of a process id, but also hands out a random key.
fn open_mpi() -> Option<String> {
    var_os("OMPI_COMM_WORLD_RANK")?;
    joined(&["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"])
}

/// The ids of this process's parent, of its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = u32> {
    let parent_of = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of)
}

/// Hydra sets no variable that names the job, but its proxies all report to one port.
pub fn hydra() -> Option<String> {
    var_os("MPI_LOCALRANKID")?;
    ancestors().find_map(|pid| {
        let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        let mut words = command.split('\0');
        words.find(|&word| word == "--control-port")?;
        words.next().map(str::to_owned)
    })
}

fn slurm_step() -> Option<String> {
    // Batch scripts and interactive shells are steps too, but they are not ranks.
    const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
    let step: u32 = var("SLURM_STEP_ID").ok()?.parse().ok()?;
    let is_rank = step < FIRST_SPECIAL_STEP && var_os("SLURM_PTY_PORT").is_none();
    let variables = ["SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"];
    joined(&variables).filter(|_| is_rank)
}
