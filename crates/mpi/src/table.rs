//! Reads `functions.txt`. The table is part of the program, so a mistake in it panics.

use crate::signature::{Access, Condition, Factor, Function, Kind, Length, Param, Role};
use std::sync::LazyLock;

/// Every function with all its variants. The recorder and the collector agree on positions in it.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> =
        LazyLock::new(|| rows(include_str!("../functions.txt")).flat_map(variants).collect());
    &FUNCTIONS
}

pub(crate) fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn variants(row: &str) -> Vec<Function> {
    let (row, bytes) = row.split_once(" = ").unwrap_or((row, ""));
    let (name, rest) = row.split_once('(').expect("a parameter list");
    let (params, tags) = rest.rsplit_once(')').expect("a closed parameter list");
    let params: Vec<&str> = params.split_whitespace().collect();
    let tags: Vec<&str> = tags.split_whitespace().collect();
    let role = tags.iter().find_map(|tag| role(tag)).unwrap_or(Role::Plain);

    let with_request = |extra: &[&'static str]| {
        let kept = params.iter().copied().filter(|param| !param.starts_with("status:"));
        kept.chain(extra.iter().copied()).chain(["request:>Request"]).collect::<Vec<_>>()
    };
    let mut forms = vec![(name.to_owned(), params.clone(), role)];
    if tags.contains(&"nonblocking") {
        forms.push((format!("I{}", name.to_lowercase()), with_request(&[]), role));
    }
    if tags.contains(&"persistent") {
        let info: &[&str] = if role == Role::Collective { &["info:Info"] } else { &[] };
        forms.push((format!("{name}_init"), with_request(info), Role::Prepare));
    }

    let widths = [("", Kind::Int), ("_c", Kind::Long)];
    let widths = &widths[..if tags.contains(&"large") { 2 } else { 1 }];
    let mut functions = Vec::new();
    for (name, params, role) in forms {
        let (names, specs): (Vec<&str>, Vec<&str>) =
            params.iter().map(|param| param.split_once(':').expect("name:Kind")).unzip();
        functions.extend(widths.iter().map(|&(suffix, count)| {
            Function {
                name: format!("MPI_{name}{suffix}"),
                role,
                params: specs.iter().map(|spec| param(spec, count, &names)).collect(),
                param_names: names.iter().map(|&name| name.to_owned()).collect(),
                bytes: bytes
                    .split_terminator(" | ")
                    .map(|product| product.split('*').map(|word| factor(word, &names)).collect())
                    .collect(),
            }
        }));
    }
    functions
}

fn role(tag: &str) -> Option<Role> {
    Some(match tag {
        "large" | "nonblocking" | "persistent" => return None,
        "collective" => Role::Collective,
        "init" => Role::Init,
        "initialized" => Role::Initialized,
        "abort" => Role::Abort,
        "poll" => Role::Poll,
        "clock" => Role::Clock,
        "seconds" => Role::Seconds,
        "address" => Role::Address,
        "prepare" => Role::Prepare,
        "start" => Role::Start,
        "frees" => Role::Frees,
        "dup" => Role::Dup,
        "split" => Role::Split,
        "merge" => Role::Merge,
        "cart" => Role::Cart,
        "graph" => Role::Graph,
        "dist_graph" => Role::DistGraph,
        "assemble" => Role::Assemble,
        "connect" => Role::Connect,
        _ => panic!("unknown tag {tag}"),
    })
}

fn param(spec: &str, count: Kind, names: &[&str]) -> Param {
    let (spec, condition) = spec.split_once('?').unwrap_or((spec, ""));
    let (spec, extent) = spec.split_once('[').unwrap_or((spec, ""));
    let (access, word) = spec.split_at(spec.find(char::is_alphabetic).expect("a kind"));
    Param {
        kind: if word == "Count" { count } else { kind(word) },
        access: match access {
            "" => Access::In,
            "&" => Access::Before,
            ">" => Access::After,
            "&>" => Access::Both,
            _ => panic!("unknown access {access}"),
        },
        length: length(extent.trim_end_matches(']'), names),
        condition: match condition {
            "" => Condition::Always,
            "root" => Condition::Root,
            "leaf" => Condition::Leaf,
            "copy" => Condition::Copy,
            "flag" => Condition::Flag,
            _ => panic!("unknown condition {condition}"),
        },
    }
}

pub(crate) fn kind(word: &str) -> Kind {
    match word {
        "Pointer" => Kind::Pointer,
        "Buffer" => Kind::Buffer,
        "Int" => Kind::Int,
        "Long" => Kind::Long,
        "Weight" => Kind::Weight,
        "Rank" => Kind::Rank,
        "Peer" => Kind::Peer,
        "Tag" => Kind::Tag,
        "Text" => Kind::Text,
        "Status" => Kind::Status,
        "IoStatus" => Kind::IoStatus,
        "Request" => Kind::Request,
        "Datatype" => Kind::Datatype,
        "Comm" => Kind::Comm,
        "Win" => Kind::Win,
        "File" => Kind::File,
        "Op" => Kind::Op,
        "Group" => Kind::Group,
        "Info" => Kind::Info,
        "Message" => Kind::Message,
        "Errhandler" => Kind::Errhandler,
        "Session" => Kind::Session,
        _ => panic!("unknown kind {word}"),
    }
}

fn length(expression: &str, names: &[&str]) -> Length {
    let at = |name| position(name, names);
    let words: Vec<&str> = expression.split_terminator(['(', ',', ')']).collect();
    match words[..] {
        [] => Length::Scalar,
        // These two are also the names of parameters that hold an array, and not a length.
        ["dims"] => Length::Dims,
        ["size"] => Length::Size,
        [name] if names.contains(&name) => Length::Param(at(name)),
        ["peers"] => Length::Peers,
        ["indegree"] => Length::InDegree,
        ["outdegree"] => Length::OutDegree,
        ["contents"] => Length::Contents,
        ["triples", name] => Length::Triples(at(name)),
        ["sum", name] => Length::Sum(at(name)),
        ["last", name] => Length::Last(at(name)),
        ["min", name, "indegree"] => Length::InDegreeUpTo(at(name)),
        ["min", name, "outdegree"] => Length::OutDegreeUpTo(at(name)),
        _ => panic!("unknown length {expression}"),
    }
}

fn factor(expression: &str, names: &[&str]) -> Factor {
    let words: Vec<&str> = expression.split_terminator(['(', ')']).collect();
    match words[..] {
        ["peers"] => Factor::Peers,
        ["size"] => Factor::Size,
        ["outdegree"] => Factor::OutDegree,
        ["is_root"] => Factor::IsRoot,
        ["contributes"] => Factor::Contributes,
        ["own", name] => Factor::Own(position(name, names)),
        _ => Factor::Param(position(expression, names)),
    }
}

fn position(name: &str, names: &[&str]) -> u8 {
    let found = names.iter().position(|&candidate| candidate == name);
    found.unwrap_or_else(|| panic!("no parameter {name} among {names:?}")) as u8
}
