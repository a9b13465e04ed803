//! Spells a C++ declaration from DWARF the way the demangler would have.

use super::entry::Entry;

/// Damaged types can form a cycle, and function types branch, so all steps share one budget.
const MOST_TYPE_STEPS: usize = 1024;

/// GCC's spellings and the demangler's, each before any that it contains.
const INTEGER_SPELLINGS: [(&str, &str); 7] = [
    ("long long unsigned int", "unsigned long long"),
    ("long long int", "long long"),
    ("long unsigned int", "unsigned long"),
    ("long int", "long"),
    ("short unsigned int", "unsigned short"),
    ("short int", "short"),
    ("__int128 unsigned", "unsigned __int128"),
];

type Qualify<'f, 'a, 'data> = &'f dyn Fn(Entry<'a, 'data>) -> Option<String>;

pub fn respell(name: &str) -> String {
    let replace = |name: String, (gcc, demangler)| name.replace(gcc, demangler);
    INTEGER_SPELLINGS.into_iter().fold(name.to_owned(), replace)
}

/// Given that it has no linkage name, whether a function's symbol would be its plain name.
pub fn has_c_linkage(declaration: Entry, name: &str) -> bool {
    let is_global = declaration.scope().is_none() && declaration.has(gimli::DW_AT_external);
    is_global && !name.contains('<')
}

/// The unqualified name of a namespace or a type.
pub fn scope_name(scope: Entry) -> String {
    if let Some(name) = scope.name() {
        return respell(name);
    }
    if scope.tag() == Some(gimli::DW_TAG_namespace) {
        return "(anonymous namespace)".into();
    }
    let is_call = |member: &Entry| member.name().is_some_and(|name| name.starts_with("operator()"));
    let kind = if scope.children().iter().any(is_call) { "lambda" } else { "unnamed type" };
    // DWARF lacks the number by which the demangler tells these apart.
    match scope.attribute(gimli::DW_AT_decl_line).and_then(|line| line.udata_value()) {
        Some(line) => format!("{{{kind} at line {line}}}"),
        None => format!("{{{kind}}}"),
    }
}

/// The parameter list with a method's `const`, unless DWARF does not tell them.
pub fn parameters<'a, 'data>(
    function: Entry<'a, 'data>,
    qualify: Qualify<'_, 'a, 'data>,
) -> Option<String> {
    if !function.outline().describes_parameters {
        return None;
    }
    TypePrinter { qualify, steps_left: MOST_TYPE_STEPS }.parameters(function)
}

struct TypePrinter<'f, 'a, 'data> {
    qualify: Qualify<'f, 'a, 'data>,
    steps_left: usize,
}

impl<'a, 'data> TypePrinter<'_, 'a, 'data> {
    fn parameters(&mut self, function: Entry<'a, 'data>) -> Option<String> {
        let mut list = Vec::new();
        let mut qualifier = "";
        let unpacked = function.children().into_iter().flat_map(|child| match child.tag() {
            Some(gimli::DW_TAG_GNU_formal_parameter_pack) => child.children(),
            _ => vec![child],
        });
        for child in unpacked {
            match child.tag()? {
                gimli::DW_TAG_unspecified_parameters => list.push("...".to_owned()),
                gimli::DW_TAG_formal_parameter => {
                    let declared = self.without_qualifiers(type_of(child)?)?;
                    if !child.has(gimli::DW_AT_artificial) {
                        list.push(self.print(Some(declared), String::new())?);
                    } else if type_of(declared).and_then(Entry::tag)
                        == Some(gimli::DW_TAG_const_type)
                    {
                        qualifier = " const";
                    }
                }
                _ => {}
            }
        }
        Some(format!("({}){qualifier}", list.join(", ")))
    }

    /// A parameter's own `const` is no part of the signature, even behind a typedef.
    fn without_qualifiers(&mut self, mut entry: Entry<'a, 'data>) -> Option<Entry<'a, 'data>> {
        while let gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_restrict_type
        | gimli::DW_TAG_typedef = entry.tag()?
        {
            self.steps_left = self.steps_left.checked_sub(1)?;
            if names_its_target(entry) {
                break;
            }
            entry = type_of(entry)?;
        }
        Some(entry)
    }

    /// Works inwards from the outermost type, growing the `declarator` that follows the name.
    fn print(
        &mut self,
        mut next: Option<Entry<'a, 'data>>,
        mut declarator: String,
    ) -> Option<String> {
        while let Some(entry) = next {
            self.steps_left = self.steps_left.checked_sub(1)?;
            declarator = match entry.tag()? {
                gimli::DW_TAG_pointer_type => format!("*{declarator}"),
                gimli::DW_TAG_reference_type => format!("&{declarator}"),
                gimli::DW_TAG_rvalue_reference_type => format!("&&{declarator}"),
                gimli::DW_TAG_const_type => format!(" const{declarator}"),
                gimli::DW_TAG_volatile_type => format!(" volatile{declarator}"),
                gimli::DW_TAG_restrict_type => declarator,
                gimli::DW_TAG_typedef if !names_its_target(entry) => declarator,
                gimli::DW_TAG_subroutine_type => {
                    format!(" ({declarator}){}", self.parameters(entry)?)
                }
                gimli::DW_TAG_array_type => format!(" ({declarator}) {}", dimensions(entry)),
                gimli::DW_TAG_ptr_to_member_type => {
                    let class = (self.qualify)(entry.reference(gimli::DW_AT_containing_type)?)?;
                    format!(" {class}::*{declarator}")
                }
                _ => return Some((self.qualify)(entry)? + &declarator),
            };
            next = type_of(entry);
        }
        Some(format!("void{declarator}"))
    }
}

fn type_of<'a, 'data>(entry: Entry<'a, 'data>) -> Option<Entry<'a, 'data>> {
    entry.reference(gimli::DW_AT_type)
}

/// Whether this is the `T` of `typedef struct { … } T`, the only name that its target has.
fn names_its_target(entry: Entry) -> bool {
    let is_nameless_record = |target: Entry| {
        use gimli::{DW_TAG_enumeration_type, DW_TAG_structure_type, DW_TAG_union_type};
        let records = [DW_TAG_structure_type, DW_TAG_union_type, DW_TAG_enumeration_type];
        target.tag().is_some_and(|tag| records.contains(&tag)) && target.name().is_none()
    };
    entry.tag() == Some(gimli::DW_TAG_typedef) && type_of(entry).is_some_and(is_nameless_record)
}

fn dimensions(array: Entry) -> String {
    let dimension = |range: Entry| {
        let last = range.attribute(gimli::DW_AT_upper_bound).and_then(|last| last.udata_value());
        last.map_or("[]".into(), |last| format!("[{}]", last.wrapping_add(1)))
    };
    array.children().into_iter().map(dimension).collect()
}
