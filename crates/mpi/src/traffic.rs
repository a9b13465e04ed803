//! How many bytes a call hands over, and to whom.

use crate::arguments::{PROC_NULL, Scope, Value};
use crate::{Factor, Function, Kind};
use parlens_varint::take;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Traffic {
    #[default]
    Nothing,
    /// A collective's contribution, a one-sided access or a file access.
    Bytes(u64),
    /// A point-to-point message. `to` is a rank in `MPI_COMM_WORLD`, or `None` for another job.
    Message { to: Option<u32>, bytes: u64 },
    /// A datatype or communicator was made out of our sight.
    Unknown,
}

impl Traffic {
    /// The two integers that stand for one started request in the outputs of `MPI_Start`.
    pub fn fields(self) -> [u64; 2] {
        match self {
            Self::Nothing => [0, 0],
            Self::Unknown => [1, 0],
            Self::Bytes(bytes) => [2, bytes],
            Self::Message { to, bytes } => [to.map_or(3, |rank| u64::from(rank) + 4), bytes],
        }
    }

    pub fn list(mut encoded: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take(&mut encoded))
    }

    fn take(encoded: &mut &[u8]) -> Option<Self> {
        Some(match (take(encoded)?, take(encoded)?) {
            (0, _) => Self::Nothing,
            (1, _) => Self::Unknown,
            (2, bytes) => Self::Bytes(bytes),
            (code, bytes) => Self::Message { to: code.checked_sub(4).map(|to| to as u32), bytes },
        })
    }
}

impl Function {
    /// What a call with these inputs moves if it succeeds, or each time that it is started.
    pub fn traffic(&self, inputs: &[u8], values: &mut Vec<Value>) -> Traffic {
        if self.bytes.is_empty() {
            return Traffic::Nothing;
        }
        if self.decode_inputs(inputs, values).is_none() {
            return Traffic::Unknown;
        }
        let mut call = Call { values, scope: Scope::default(), rank: 0 };
        let mut destination = None;
        for (param, value) in self.params.iter().zip(call.values) {
            match *value {
                Value::Scope { scope, .. } => call.scope = scope,
                Value::Peer { rank, world_rank } => destination = Some((rank, world_rank)),
                Value::Int(rank) if param.kind == Kind::Rank => call.rank = rank as i32,
                _ => {}
            }
        }
        if destination.map_or(call.rank, |(rank, _)| rank) == PROC_NULL {
            return Traffic::Nothing;
        }
        if call.scope.size == 0 {
            return Traffic::Unknown;
        }
        let product = self.bytes.iter().find(|product| call.is_significant(product));
        match (product.map_or(Some(0), |product| call.evaluate(product)), destination) {
            (None, _) => Traffic::Unknown,
            (Some(bytes), Some((_, to))) => Traffic::Message { to, bytes },
            (Some(bytes), None) => Traffic::Bytes(bytes),
        }
    }
}

struct Call<'a> {
    values: &'a [Value],
    scope: Scope,
    /// The root or the target.
    rank: i32,
}

impl Call<'_> {
    fn value(&self, factor: Factor) -> Option<&Value> {
        let (Factor::Param(position) | Factor::Own(position)) = factor else { return None };
        self.values.get(usize::from(position))
    }

    fn is_significant(&self, product: &[Factor]) -> bool {
        !product.iter().any(|&factor| matches!(self.value(factor), Some(Value::Absent)))
    }

    fn evaluate(&self, product: &[Factor]) -> Option<u64> {
        let terms = product.iter().find_map(|&factor| match (factor, self.value(factor)) {
            (Factor::Param(_), Some(Value::Array(elements))) => Some(elements.len()),
            _ => None,
        });
        (0..terms.unwrap_or(1)).try_fold(0u64, |sum, index| {
            // A count of zero may come with any datatype, so what follows it is not looked at.
            let term = product.iter().try_fold(1u64, |term, &factor| match term {
                0 => Some(0),
                _ => term.checked_mul(self.factor(factor, index)?),
            })?;
            sum.checked_add(term)
        })
    }

    fn factor(&self, factor: Factor, index: usize) -> Option<u64> {
        let index = match factor {
            Factor::Param(_) => index,
            Factor::Own(_) if self.scope.remote_size > 0 => return Some(0),
            Factor::Own(_) => self.scope.rank as usize,
            Factor::Peers => return Some(self.scope.peers().into()),
            Factor::Size => return Some(self.scope.size.into()),
            Factor::OutDegree => return Some(self.scope.outdegree.into()),
            Factor::IsRoot => return Some(self.scope.is_root(self.rank).into()),
            Factor::Contributes => return Some((self.rank >= 0).into()),
        };
        let value = match self.value(factor)? {
            Value::Array(elements) => elements.get(index)?,
            scalar => scalar,
        };
        match *value {
            Value::Int(count) => count.try_into().ok(),
            Value::Datatype { size, .. } => size,
            _ => None,
        }
    }
}
