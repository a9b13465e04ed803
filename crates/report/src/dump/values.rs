//! Arguments as `name=value`.

use super::requests::{Request, Requests, StatusKind};
use parlens_mpi::arguments::{ANY_SOURCE, ANY_TAG, PROC_NULL, ROOT, Status, UNDEFINED, Value};
use parlens_mpi::handles::Handle;
use parlens_mpi::{Function, Kind};
use std::io::{self, Write};

pub fn write_inputs(
    out: &mut dyn Write,
    function: &Function,
    inputs: &[u8],
    requests: &Requests,
) -> io::Result<()> {
    let mut values = Vec::new();
    if function.decode_inputs(inputs, &mut values).is_none() {
        return Ok(());
    }
    let resolved = |kind, value: &Value| {
        if kind == Kind::Request { requests.resolve(value) } else { Vec::new() }
    };
    write_all(out, function, &values, resolved)
}

pub fn write_outputs(
    out: &mut dyn Write,
    function: &Function,
    inputs: &[u8],
    outputs: &[u8],
    requests: &mut Requests,
) -> io::Result<()> {
    let mut values = Vec::new();
    let Some(outputs) =
        function.decode_inputs(inputs, &mut values).and(function.decode_outputs(outputs))
    else {
        return Ok(());
    };
    let completed = requests.complete(function, &values, &outputs);
    let resolved = |kind, value: &Value| match (kind, value) {
        (Kind::Request, &Value::Request(Some(handle))) => {
            vec![Some(requests.add(function, handle))]
        }
        (Kind::Status, _) => completed.clone(),
        _ => Vec::new(),
    };
    write_all(out, function, &outputs.values, resolved)?;
    write!(out, " result=")?;
    write_value(out, Kind::Long, &outputs.result, None)
}

/// `requests_of` gives the request that each element of a value is, or is the status of.
fn write_all(
    out: &mut dyn Write,
    function: &Function,
    values: &[Value],
    mut requests_of: impl FnMut(Kind, &Value) -> Vec<Option<Request>>,
) -> io::Result<()> {
    for ((param, name), value) in function.params.iter().zip(&function.param_names).zip(values) {
        if matches!(value, Value::Absent | Value::Buffer { in_place: false }) {
            continue;
        }
        write!(out, " {name}=")?;
        let requests = requests_of(param.kind, value);
        let request = |index: usize| requests.get(index).copied().flatten();
        let Value::Array(elements) = value else {
            write_value(out, param.kind, value, request(0))?;
            continue;
        };
        write!(out, "[")?;
        for (index, element) in elements.iter().enumerate() {
            write!(out, "{}", if index > 0 { "," } else { "" })?;
            write_value(out, param.kind, element, request(index))?;
        }
        write!(out, "]")?;
    }
    Ok(())
}

fn write_value(
    out: &mut dyn Write,
    kind: Kind,
    value: &Value,
    request: Option<Request>,
) -> io::Result<()> {
    match *value {
        Value::Absent | Value::Array(_) => Ok(()),
        Value::Buffer { .. } => write!(out, "MPI_IN_PLACE"),
        Value::Int(bytes) if kind == Kind::IoStatus => write!(out, "{{bytes={bytes}}}"),
        Value::Int(value) => write!(out, "{}", number(kind, value)),
        Value::Seconds(seconds) => write!(out, "{seconds}"),
        Value::Peer { rank, .. } => write!(out, "{}", number(Kind::Rank, rank.into())),
        Value::Text(ref text) => write!(out, "{text:?}"),
        Value::Status(status) => {
            write_status(out, status, request.map_or(StatusKind::Receive, |request| request.status))
        }
        Value::Request(None) => write!(out, "MPI_REQUEST_NULL"),
        Value::Request(Some(handle)) => match request {
            Some(request) => write!(out, "#{}", request.number),
            None => write!(out, "{handle:#x}"),
        },
        Value::Datatype { handle: Handle::Created(handle), size: Some(size) } => {
            write!(out, "{handle:#x}({size}B)")
        }
        // The key is the same on every rank, which the handle is not.
        Value::Scope { handle: Handle::Created(_), scope } if scope.size > 0 => {
            write!(out, "@{:x}({}/{})", scope.key, scope.rank, scope.size)
        }
        Value::Datatype { handle, .. } | Value::Scope { handle, .. } | Value::Handle(handle) => {
            match handle {
                Handle::Created(value) => write!(out, "{value:#x}"),
                Handle::Predefined(_) => write!(out, "{}", handle.name().unwrap_or("?")),
            }
        }
    }
}

fn number(kind: Kind, number: i64) -> String {
    let name = match (kind, i32::try_from(number)) {
        (Kind::Rank, Ok(ANY_SOURCE)) => "MPI_ANY_SOURCE",
        (Kind::Rank, Ok(PROC_NULL)) => "MPI_PROC_NULL",
        (Kind::Rank, Ok(ROOT)) => "MPI_ROOT",
        (Kind::Tag, Ok(ANY_TAG)) => "MPI_ANY_TAG",
        (Kind::Rank | Kind::Int, Ok(UNDEFINED)) => "MPI_UNDEFINED",
        _ => return number.to_string(),
    };
    name.into()
}

fn write_status(out: &mut dyn Write, status: Status, kind: StatusKind) -> io::Result<()> {
    let is_receive = kind == StatusKind::Receive && !status.cancelled;
    let fields = [
        is_receive.then(|| format!("source={}", number(Kind::Rank, status.source.into()))),
        is_receive.then(|| format!("tag={}", number(Kind::Tag, status.tag.into()))),
        (is_receive || kind == StatusKind::FileAccess).then(|| format!("bytes={}", status.bytes)),
        status.cancelled.then(|| "cancelled=true".into()),
        (status.error != 0).then(|| format!("error={}", status.error)),
    ];
    write!(out, "{{{}}}", fields.into_iter().flatten().collect::<Vec<_>>().join(","))
}
