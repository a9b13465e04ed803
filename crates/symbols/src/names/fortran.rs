//! The symbol conventions of Fortran compilers.

/// The name of a main program whose own name is unknown.
pub const MAIN_PROGRAM: &str = "MAIN";

const OTHER_RUNTIMES: [&str; 6] =
    ["libifcore", "libflang", "libFortranRuntime", "libnvf.", "libpgf90", "libf.so"];

/// What is known about Fortran in some code. A trailing underscore alone proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fortran {
    NoEvidence,
    Gnu,
    AnyCompiler,
}

impl Fortran {
    pub fn of_runtime(needed_libraries: &[&[u8]]) -> Self {
        let needs =
            |prefix: &str| needed_libraries.iter().any(|name| name.starts_with(prefix.as_bytes()));
        if OTHER_RUNTIMES.into_iter().any(needs) {
            Self::AnyCompiler
        } else if needs("libgfortran") {
            Self::Gnu
        } else {
            Self::NoEvidence
        }
    }

    pub fn demangle(self, symbol: &str) -> Option<String> {
        if matches!(symbol, "MAIN__" | "MAIN_" | "_QQmain") {
            return Some(MAIN_PROGRAM.into());
        }
        if symbol.starts_with('_') {
            return gnu_module_procedure(symbol).or_else(|| flang_procedure(symbol));
        }
        let name = symbol.strip_suffix('_')?;
        match name.split_once("_mp_") {
            // Intel's form. From gfortran, `_mp_` is just a part of the name.
            Some((module, procedure)) if self != Self::Gnu && !procedure.is_empty() => {
                Some(format!("{module}::{procedure}"))
            }
            _ => (self != Self::NoEvidence).then(|| name.into()),
        }
    }
}

fn gnu_module_procedure(symbol: &str) -> Option<String> {
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{}::{procedure}", module.replace('.', "::")))
}

/// After `_Q`, a capital starts each lower-case name: M for a module, S for a submodule,
/// F for a host procedure (nameless if it is the main program) and P for the procedure.
fn flang_procedure(symbol: &str) -> Option<String> {
    const SCOPES: [char; 3] = ['M', 'S', 'F'];
    let (scopes, procedure) = symbol.strip_prefix("_Q")?.split_once('P')?;
    if procedure.is_empty() || !(scopes.is_empty() || scopes.starts_with(SCOPES)) {
        return None;
    }
    let names = scopes.split(SCOPES).filter(|name| !name.is_empty()).chain([procedure]);
    let path = names.collect::<Vec<_>>().join("::");
    (!path.contains(|letter: char| letter.is_ascii_uppercase())).then_some(path)
}
