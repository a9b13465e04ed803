//! Where each MPI is installed, and how to build and launch with it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mpi {
    origin: Origin,
    pub is_open_mpi: bool,
    /// What ends the names of the C and C++ compilers.
    abi_suffix: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    Debian { suffix: &'static str },
    CondaForge { folder: &'static str },
}

impl Mpi {
    pub const OPEN_MPI_4: Self = Self::new(Origin::Debian { suffix: "openmpi" }, true);
    pub const OPEN_MPI_5: Self = Self::new(Origin::CondaForge { folder: "openmpi5" }, true);
    pub const MPICH_4: Self = Self::new(Origin::Debian { suffix: "mpich" }, false);
    pub const MPICH_5: Self = Self::new(Origin::CondaForge { folder: "mpich5" }, false);
    pub const MPI_5_ABI: Self = Self { abi_suffix: "_abi", ..Self::MPICH_5 };
    pub const MVAPICH: Self = Self::new(Origin::CondaForge { folder: "mvapich" }, false);

    const fn new(origin: Origin, is_open_mpi: bool) -> Self {
        Self { origin, is_open_mpi, abi_suffix: "" }
    }

    /// The variables that select this MPI.
    pub fn environment(self) -> Vec<(&'static str, OsString)> {
        let mut launcher = self.tool("mpirun");
        if self.is_open_mpi {
            launcher.push(" --oversubscribe --bind-to none");
        }
        let mut variables = vec![
            ("MPICC", self.tool(&format!("mpicc{}", self.abi_suffix))),
            ("MPICXX", self.tool(&format!("mpicxx{}", self.abi_suffix))),
            ("MPIFC", self.tool("mpif90")),
            ("MPIRUN", launcher),
            ("MPI4PY_LIBMPI", self.library()),
        ];
        let fixed = [
            // conda-forge's wrappers would ask for conda-forge's compilers.
            ("OMPI_CC", "gcc"),
            ("OMPI_CXX", "g++"),
            ("OMPI_FC", "gfortran"),
            ("MPICH_CC", "gcc"),
            ("MPICH_CXX", "g++"),
            ("MPICH_FC", "gfortran"),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ];
        variables.extend(fixed.map(|(name, value)| (name, value.into())));
        if let Origin::CondaForge { folder } = self.origin {
            // Not every wrapper sets a run path, and Debian's libraries have the same names.
            variables.push(("LD_RUN_PATH", dependency(folder).join("lib").into()));
        }
        variables
    }

    fn library(self) -> OsString {
        let debian = |name| format!("/usr/lib/{}-linux-gnu/{name}", env::consts::ARCH).into();
        match self.origin {
            Origin::Debian { .. } if self.is_open_mpi => debian("libmpi.so.40"),
            Origin::Debian { .. } => debian("libmpich.so.12"),
            Origin::CondaForge { folder } => {
                dependency(&format!("{folder}/lib/libmpi{}.so", self.abi_suffix)).into()
            }
        }
    }

    fn tool(self, name: &str) -> OsString {
        match self.origin {
            Origin::Debian { suffix } => installed(format!("/usr/bin/{name}.{suffix}")).into(),
            Origin::CondaForge { folder } => dependency(&format!("{folder}/bin/{name}")).into(),
        }
    }
}

/// A file among the dependencies that Debian does not ship.
pub fn dependency(name: &str) -> PathBuf {
    let default = || Path::new(&env::var_os("HOME").unwrap()).join(".cache/parlens-test-deps");
    installed(env::var_os("PARLENS_TEST_DEPS").map_or_else(default, PathBuf::from).join(name))
}

pub fn installed(path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    assert!(path.exists(), "{} is missing: the README says how to install it", path.display());
    path
}
