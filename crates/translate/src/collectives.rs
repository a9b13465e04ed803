//! A collective's root, and whether this rank gives and gets anything.

use crate::arguments::{Arguments, elements};
use crate::world::World;
use parlens_model::{Collective, CollectiveKind, Root};
use parlens_mpi::arguments::Value;

pub fn describe(
    kind: CollectiveKind,
    arguments: Arguments,
    world: World,
    sent: u64,
) -> Option<Collective> {
    let scope = arguments.scope()?;
    let communicator = world.communicator(scope);
    let root = match arguments.int(&["root"]).map(|root| root as i32) {
        Some(root) if scope.is_root(root) => Root::This,
        root => {
            root.and_then(|root| world.peer(&communicator, root)).map_or(Root::None, Root::Other)
        }
    };
    let mut amounts = amounts(arguments, &["recvcounts", "recvcount", "count"], "recv");
    let received = match (kind, root) {
        (CollectiveKind::Broadcast, Root::This | Root::None)
        | (CollectiveKind::Reduce, Root::Other(_) | Root::None) => 0,
        (CollectiveKind::Exscan, _) if scope.rank == 0 => 0,
        (CollectiveKind::ReduceScatter, _) if amounts.len() > 1 => {
            amounts.nth(scope.rank as usize).unwrap_or(0)
        }
        _ => amounts.fold(0, u64::saturating_add),
    };
    Some(Collective { kind, communicator, root, sent, received })
}

/// The bytes of each of the `counts`. `direction` is how the datatype's name begins, if there are
/// two. One of unknown size counts as a byte.
pub fn amounts<'a>(
    arguments: Arguments<'a>,
    counts: &[&str],
    direction: &str,
) -> impl ExactSizeIterator<Item = u64> + use<'a> {
    let names = [&format!("{direction}types"), &format!("{direction}type"), "datatype"];
    let datatypes = arguments.named(&names).map_or(&[][..], elements);
    arguments.ints(counts).into_iter().enumerate().map(move |(position, count)| {
        let size = match datatypes.get(position).or(datatypes.first()) {
            Some(&Value::Datatype { size: Some(size), .. }) => size,
            _ => 1,
        };
        size.saturating_mul(count.max(0) as u64)
    })
}
