//! What a call's inputs ask for.

use crate::action::{Action, Verb};
use crate::arguments::Arguments;
use crate::groups::Recipe;
use crate::topologies::{Shape, Used};
use crate::world::World;
use crate::{collectives, requests};
use parlens_model::{
    Collective, CollectiveKind, Communicator, Epoch, Interaction, Message, Peer, Root,
};
use parlens_mpi::arguments::Value;
use parlens_mpi::handles::Handle;
use parlens_mpi::{Function, Kind, Role, Traffic};

/// The tag of a receive that takes any.
pub const ANY_TAG: u32 = u32::MAX;
/// Added to the tags of partitioned messages, which match only each other.
const PARTITIONED: u32 = 1 << 31;
/// `MPI_LOCK_EXCLUSIVE` in Open MPI, in MPICH and in the standard ABI.
const EXCLUSIVE_LOCKS: [i64; 3] = [1, 234, 301];

/// When the operation takes place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Blocking,
    Immediate,
    Persistent,
}

pub enum Call {
    /// A receive may have wildcards, and has no size yet.
    PointToPoint {
        send: Option<Message>,
        receive: Option<Message>,
        mode: Mode,
        partitions: u64,
    },
    Probe(Option<Message>),
    MatchedReceive(Option<Handle>),
    Collective {
        collective: Collective,
        used: Option<Box<Used>>,
        mode: Mode,
    },
    /// A null request's handle is 0.
    OnRequests {
        verb: Verb,
        handles: Vec<u64>,
        partitions: u64,
    },
    Epoch {
        window: Communicator,
        call: Epoch,
        group: Option<Handle>,
    },
    /// It needs nothing from other calls. It may also make a request.
    Plain(Option<Interaction>, Mode),
    Make(Box<Make>),
    /// The collective is left out for a communicator, which is freed without any waiting.
    Free {
        key: u64,
        collective: Option<Collective>,
    },
    OnGroups(Recipe),
    ListNeighbours(Communicator),
}

pub struct Make {
    pub role: Role,
    pub parent: Option<Communicator>,
    pub shape: Shape,
    /// It has its parent's members in their order, if it has as many.
    pub keeps_order: bool,
    pub group: Option<Handle>,
    pub mode: Mode,
}

/// Making or freeing an object, over these ranks.
pub fn handle_collective(communicator: Communicator) -> Collective {
    Collective {
        kind: CollectiveKind::Handle,
        communicator,
        root: Root::None,
        sent: 0,
        received: 0,
    }
}

struct Inputs<'a> {
    arguments: Arguments<'a>,
    world: World,
    communicator: Option<Communicator>,
    /// What it hands over; 1 if that is not known.
    bytes: u64,
    mode: Mode,
}

impl Call {
    /// `None` if it means nothing to an analysis of waiting.
    pub fn decode(
        function: &Function,
        action: Action,
        inputs: &[u8],
        world: World,
    ) -> Option<Self> {
        if action == Action::Nothing {
            return None;
        }
        let mut values = Vec::with_capacity(function.params.len());
        let bytes = match function.traffic(inputs, &mut values) {
            Traffic::Nothing => 0,
            Traffic::Unknown => 1,
            Traffic::Bytes(bytes) | Traffic::Message { bytes, .. } => bytes,
        };
        if values.len() < function.params.len() {
            function.decode_inputs(inputs, &mut values)?;
        }
        let mode = match function.role {
            Role::Prepare => Mode::Persistent,
            _ if crate::action::makes(function, Kind::Request) => Mode::Immediate,
            _ => Mode::Blocking,
        };
        let arguments = Arguments { function, values: &values };
        let communicator = arguments.scope().map(|scope| world.communicator(scope));
        let inputs = Inputs { arguments, world, communicator, bytes, mode };
        Some(inputs.call(action).unwrap_or(Self::Plain(None, mode)))
    }
}

impl Inputs<'_> {
    fn call(&self, action: Action) -> Option<Call> {
        let &Self { arguments, communicator, mode, bytes, .. } = self;
        Some(match action {
            Action::Nothing | Action::OtherRequest => return None,
            Action::PointToPoint => self.point_to_point(),
            Action::Probe => Call::Probe(self.receive()),
            Action::MatchedReceive => Call::MatchedReceive(arguments.handles(Kind::Message).next()),
            Action::Collective(kind) => Call::Collective {
                collective: collectives::describe(kind, arguments, self.world, bytes)?,
                used: (kind == CollectiveKind::Neighbourhood)
                    .then(|| Box::new(Used::of(arguments))),
                mode,
            },
            Action::OnRequests(verb) => {
                let handles = requests::handles(arguments.of_kind(Kind::Request).next()?).collect();
                Call::OnRequests { verb, handles, partitions: self.ready_partitions() }
            }
            Action::Epoch(call) => Call::Epoch {
                window: communicator?,
                call,
                group: arguments.handles(Kind::Group).next(),
            },
            Action::Lock | Action::Unlock | Action::Access => {
                Call::Plain(self.one_sided(action), mode)
            }
            Action::Make => Call::Make(Box::new(self.make())),
            Action::Free => Call::Free {
                key: communicator?.key,
                collective: communicator
                    .map(handle_collective)
                    .filter(|_| arguments.of_kind(Kind::Comm).next().is_none()),
            },
            Action::OnGroups => Call::OnGroups(Recipe::of(arguments, communicator)),
            Action::ListNeighbours => Call::ListNeighbours(communicator?),
        })
    }

    fn point_to_point(&self) -> Call {
        let partitions = self.arguments.int(&["partitions"]);
        let mark = |message: Message| Message {
            tag: if partitions.is_some() { message.tag | PARTITIONED } else { message.tag },
            ..message
        };
        let (send, receive) = (self.send().map(mark), self.receive().map(mark));
        let partitions = partitions.unwrap_or(0).max(0) as u64;
        Call::PointToPoint { send, receive, mode: self.mode, partitions }
    }

    fn send(&self) -> Option<Message> {
        let &Value::Peer { rank, world_rank } = self.arguments.of_kind(Kind::Peer).next()? else {
            return None;
        };
        let communicator = self.communicator?;
        let member = self.world.peer(&communicator, rank)?;
        let peer = world_rank.map_or(member, |rank| self.world.rank(rank));
        let tag = self.arguments.int(&["sendtag", "tag"])? as u32;
        Some(Message { communicator, peer, tag, bytes: self.bytes })
    }

    fn receive(&self) -> Option<Message> {
        let communicator = self.communicator?;
        let peer = self.world.peer(&communicator, self.arguments.int(&["source"])? as i32)?;
        let tag = self.arguments.int(&["recvtag", "tag"])?.try_into().unwrap_or(ANY_TAG);
        Some(Message { communicator, peer, tag, bytes: 0 })
    }

    fn ready_partitions(&self) -> u64 {
        let int = |name| self.arguments.int(&[name]);
        let range = int("partition_low").zip(int("partition_high"));
        let count = range.map(|(low, high)| high.saturating_sub(low).saturating_add(1));
        count.or(int("length")).unwrap_or(1).max(0) as u64
    }

    fn one_sided(&self, action: Action) -> Option<Interaction> {
        let window = self.communicator?;
        let target = match self.arguments.int(&["target_rank", "rank"]) {
            Some(rank) => self.world.peer(&window, rank as i32)?,
            None => Peer::Any,
        };
        let is_exclusive =
            self.arguments.int(&["lock_type"]).is_some_and(|code| EXCLUSIVE_LOCKS.contains(&code));
        Some(match action {
            Action::Lock => Interaction::WindowLock { window, target, is_exclusive },
            Action::Unlock => Interaction::WindowUnlock { window, target },
            _ => Interaction::Access { window, target, bytes: self.bytes },
        })
    }

    fn make(&self) -> Make {
        let (arguments, role) = (self.arguments, self.arguments.function.role);
        Make {
            role,
            parent: self.communicator,
            shape: Shape::of(arguments),
            keeps_order: role == Role::Dup || arguments.int(&["reorder"]) == Some(0),
            group: arguments.handles(Kind::Group).next(),
            mode: self.mode,
        }
    }
}
