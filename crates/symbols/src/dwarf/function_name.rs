//! Gives a function one name, whether it is seen inlined or out of line.
//!
//! The linkage name does that where there is one, but GCC omits it for every function that is
//! private to its file, and the plain name lacks scope and parameters. Such a function takes
//! the symbol of an out-of-line copy, or failing that a name assembled from its declaration.

use gimli::AttributeValue;

use super::cpp_signature;
use super::entry::Entry;
use crate::names::{self, Fortran};
use crate::symbol_table::SymbolTable;

/// Damaged scopes can form a cycle.
const DEEPEST_SCOPE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Cpp,
    Fortran,
    Rust,
    Assembly,
    /// C, or anything else whose names have no scope.
    Flat,
}

pub struct Namer<'a, 'data> {
    symbols: &'a SymbolTable<'data>,
    runtime: Fortran,
}

impl<'a, 'data> Namer<'a, 'data> {
    pub fn new(symbols: &'a SymbolTable<'data>, runtime: Fortran) -> Self {
        Self { symbols, runtime }
    }

    pub fn name(&self, function: Entry<'_, 'data>) -> Option<String> {
        // Under link-time optimisation the declaration's unit knows best; after `dwz` it has
        // no language at all.
        match function.origins().filter_map(language).last().unwrap_or(Language::Flat) {
            // The assembler describes every alias, and the symbol table chooses among them.
            Language::Assembly => None,
            language => self.name_in(language, function, DEEPEST_SCOPE),
        }
    }

    fn name_in(
        &self,
        language: Language,
        function: Entry<'_, 'data>,
        depth: usize,
    ) -> Option<String> {
        let fortran = match (language, self.runtime) {
            (Language::Fortran, Fortran::NoEvidence) => Fortran::AnyCompiler,
            _ => self.runtime,
        };
        let from_symbol = |symbol| {
            let name = names::function_name(symbol, self.symbols, fortran);
            match language {
                Language::Fortran => with_program_name(&name, function).unwrap_or(name),
                _ => name,
            }
        };
        if let Some(symbol) = function.origins().find_map(linkage_name) {
            return Some(from_symbol(symbol));
        }
        let name = function.name()?;
        // The plain name of an outlined OpenMP region is its symbol.
        if language == Language::Flat || names::is_mangled(name) || name.contains("._omp_") {
            return Some(from_symbol(name));
        }

        let declaration = function.declaration();
        // Folded functions share an address, so the symbol must also mention the name.
        let identifier = name.split(['<', ' ']).next().unwrap_or(name);
        let outline = function.outline();
        let copies = outline.copies_of(declaration).iter();
        let from_copy = copies
            .flat_map(|&address| self.symbols.names_at(address))
            .map(from_symbol)
            .find(|candidate| candidate.contains(identifier));
        match from_copy {
            // The symbol of a contained Fortran procedure does not name its host.
            Some(name) if language != Language::Fortran || name.contains("::") => Some(name),
            _ => self.assemble(language, declaration, name, depth.checked_sub(1)?),
        }
    }

    fn assemble(
        &self,
        language: Language,
        declaration: Entry<'_, 'data>,
        name: &str,
        depth: usize,
    ) -> Option<String> {
        if language != Language::Cpp {
            return Some(self.scope_prefix(language, declaration, depth)? + name);
        }
        if cpp_signature::has_c_linkage(declaration, name) {
            return Some(name.to_owned());
        }
        let qualified = |entry| self.qualified(language, entry, depth);
        let parameters = cpp_signature::parameters(declaration, &qualified).unwrap_or_default();
        let prefix = self.scope_prefix(language, declaration, depth)?;
        Some(prefix + &cpp_signature::respell(name) + &parameters)
    }

    /// The full name of a scope or a type.
    fn qualified(
        &self,
        language: Language,
        entry: Entry<'_, 'data>,
        depth: usize,
    ) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        if entry.tag()? == gimli::DW_TAG_subprogram {
            return self.name_in(language, entry, depth);
        }
        let name = match language {
            Language::Cpp => cpp_signature::scope_name(entry),
            _ => entry.name()?.to_owned(),
        };
        Some(self.scope_prefix(language, entry.declaration(), depth)? + &name)
    }

    fn scope_prefix(
        &self,
        language: Language,
        entry: Entry<'_, 'data>,
        depth: usize,
    ) -> Option<String> {
        match entry.scope() {
            Some(scope) => Some(self.qualified(language, scope, depth)? + "::"),
            None => Some(String::new()),
        }
    }
}

fn linkage_name<'data>(entry: Entry<'_, 'data>) -> Option<&'data str> {
    entry.text(gimli::DW_AT_linkage_name).or_else(|| entry.text(gimli::DW_AT_MIPS_linkage_name))
}

/// Replaces `MAIN`, also in the names of its OpenMP regions.
fn with_program_name(name: &str, function: Entry) -> Option<String> {
    let suffix = name.strip_prefix(names::MAIN_PROGRAM)?;
    let declaration = function.declaration();
    let program = match suffix.chars().next() {
        None => declaration,
        Some('.') => declaration.at(declaration.outline().main_program?),
        Some(_) => return None,
    };
    Some(format!("{}{suffix}", program.name().filter(|name| !name.starts_with("MAIN_"))?))
}

fn language(entry: Entry) -> Option<Language> {
    let AttributeValue::Language(code) = entry.unit_root().attribute(gimli::DW_AT_language)? else {
        return None;
    };
    // Each revision of a standard has a code of its own, but their names start alike.
    Some(match code.static_string()?.strip_prefix("DW_LANG_")? {
        "Rust" => Language::Rust,
        "Mips_Assembler" | "Assembly" => Language::Assembly,
        "HIP" => Language::Cpp,
        name if name.starts_with("C_plus_plus") => Language::Cpp,
        name if name.starts_with("Fortran") => Language::Fortran,
        _ => Language::Flat,
    })
}
