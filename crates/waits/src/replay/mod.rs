//! Works out when the run would have ended, had some things taken a different time.
//!
//! Each call leaves once its gates are open and it has taken its own time: what it took after the
//! last of them had opened. Unchanged, that gives back the run as it was. Several scenarios go
//! through the steps together, each in its own *lane*. The first lane is the ideal network, on which
//! MPI takes no time at all.

mod gates;
mod usage;

pub use usage::{SLICES, Usage};

use crate::WaitKind;
use crate::progress::Progress;
use crate::run::Run;
use crate::shards::share;
use crate::step::{Activity, Flags, Role, StepId};
use crate::sweep::{Desk, Pass, STEPS_TOUCHED, Status, sweep};
use crate::tape::Tape;
use crate::thread::Thread;
use gates::{Gates, Mail, Taker};
use parlens_analysis::Kind;
use parlens_model::Exchange;

use std::array::from_fn;
use usage::{UsageMeter, Use};

const LANES: usize = 6;
pub const SCENARIOS: usize = LANES - 1;

type Times = [f64; LANES];

/// What a scenario does to each piece of an activity.
#[derive(Clone, Copy)]
pub struct Change {
    pub factor: f64,
    pub added: f64,
    /// The call no longer waits for anybody.
    pub is_free: bool,
}

impl Change {
    pub const NONE: Self = Self::by(1.0);

    pub const fn by(factor: f64) -> Self {
        Self { factor, added: 0.0, is_free: false }
    }
}

/// It is given a thread with its number, and one of its activities.
pub type Scenario<'a> = Box<dyn Fn(u32, &Thread, Activity) -> Change + Sync + 'a>;

pub struct Replayed {
    /// How long the run takes on an ideal network.
    pub ideal: u64,
    /// By scenario, how much sooner it ends.
    pub gains: Vec<f64>,
    /// By thread of this shard.
    pub usage: Vec<Usage>,
}

#[derive(Clone, Copy)]
struct Effect {
    factors: [f32; LANES],
    added: [f32; LANES],
    /// A bit for each lane.
    free: u8,
    class: Use,
}

struct Player<'a> {
    tape: Tape<'a>,
    effects: Vec<Effect>,
    next: u32,
    /// Where it is in the real run, and in each lane.
    now: u64,
    times: Times,
    /// The call that it is in, once it has given and asked.
    call: Option<Call>,
    missing: u32,
    /// Its takers before this step no longer hold it up.
    released: u32,
    /// When it stops counting, if it is the one that finishes its process, and its times then.
    finish: Option<u64>,
    finished: Option<Times>,

    meter: UsageMeter,
}

#[derive(Clone, Copy)]
struct Call {
    activity: Activity,
    /// When its last gate opened.
    ready: u64,
    leave: u64,
    /// Of its last taker.
    kind: WaitKind,
}

struct Forward<'a> {
    first_thread: u32,
    players: Vec<Player<'a>>,
    gates: Gates,
}

/// Takes up to [`SCENARIOS`].
pub fn replay(
    run: &Run,
    threads: &[Thread],
    scenarios: &[&Scenario],
    horizons: &[u64],
    progress: Progress,
    exchange: &dyn Exchange,
) -> Replayed {
    let period = run.period();
    let own = || threads.iter().zip(run.own_threads());
    // Made first, so that they lie side by side in memory.
    let effects: Vec<_> = own().map(|(thread, id)| effects(run, thread, id, scenarios)).collect();
    let player = |((thread, id), effects)| Player::new(run, thread, id, effects, &period);
    let players = own().zip(effects).map(player).collect();
    let mut pass = Forward {
        first_thread: run.own_threads().start,
        players,
        gates: Gates::new(run.own_threads()),
    };
    sweep(run, &mut pass, horizons, progress, exchange);
    let finishers = pass.players.iter().filter(|player| player.finish.is_some());
    let own =
        finishers.map(|player| player.finished.unwrap_or(player.times)).fold([0.0; LANES], latest);
    let ends = share(exchange, vec![own]).into_iter().fold(own, latest);
    let usage = |player: Player| player.meter.finish(player.finished.unwrap_or(player.times)[0]);
    let usage = pass.players.into_iter().map(usage).collect();
    let gains = ends[1..].iter().map(|end| period.end as f64 - end).collect();
    Replayed { ideal: ends[0] as u64, gains, usage }
}

#[inline(always)]
fn latest(one: Times, other: Times) -> Times {
    from_fn(|lane| if one[lane] > other[lane] { one[lane] } else { other[lane] })
}

fn effects(run: &Run, thread: &Thread, id: u32, scenarios: &[&Scenario]) -> Vec<Effect> {
    let effect = |activity: Activity| {
        let class = match run.paths.tree[thread.paths[activity.index()]].kind {
            Kind::Mpi => Use::Mpi,
            Kind::Threading => Use::Runtime,
            _ => Use::Work,
        };
        let changes: [Change; LANES] = from_fn(|lane| match lane.checked_sub(1) {
            None => Change::by(if class == Use::Mpi { 0.0 } else { 1.0 }),
            Some(position) => {
                scenarios.get(position).map_or(Change::NONE, |it| it(id, thread, activity))
            }
        });
        Effect {
            factors: changes.map(|change| change.factor as f32),
            added: changes.map(|change| change.added as f32),
            free: (0..LANES).map(|lane| u8::from(changes[lane].is_free) << lane).sum(),
            class,
        }
    };
    Activity::all(thread.paths.len()).map(effect).collect()
}

impl<'a> Player<'a> {
    fn new(
        run: &Run,
        thread: &Thread<'a>,
        id: u32,
        effects: Vec<Effect>,
        period: &std::ops::Range<u64>,
    ) -> Self {
        let (process, begin) = (run.layout.process_of(id), thread.outline.begin);
        let (start, finish) = (run.start_of(process), run.finish_of(process));
        let mut times = [begin as f64; LANES];
        times[0] -= start as f64;
        Self {
            tape: thread.tape.clone(),
            effects,
            next: 0,
            now: begin,
            times,
            call: None,
            missing: 0,
            released: 0,
            finish: finish
                .filter(|it| it.1 == id && run.layout.is_compared(process))
                .map(|it| it.0),
            finished: None,

            meter: UsageMeter::new(period, start..finish.map_or(0, |it| it.0)),
        }
    }

    /// Takes the time from `now` until `until`, of which that before `ready` does not count in lanes.
    #[inline(always)]
    fn spend(&mut self, activity: Activity, ready: u64, until: u64) {
        if until <= self.now {
            return;
        }
        let (effect, own) = (&self.effects[activity.index()], (until - ready) as f64);
        self.meter.pass(self.now..until, effect.class, self.times[0]);
        self.times = from_fn(|lane| {
            self.times[lane] + own * f64::from(effect.factors[lane]) + f64::from(effect.added[lane])
        });
        self.now = until;
    }

    #[inline(always)]
    fn leave(&mut self, call: Call) {
        if matches!(call.kind, WaitKind::Idle | WaitKind::Join) {
            self.meter.pass(self.now..call.leave, Use::Runtime, self.times[0]);
            self.times = self.times.map(|time| time + (call.leave - call.ready) as f64);
            self.now = call.leave;
        } else {
            self.spend(call.activity, call.ready, call.leave);
        }
        if call.kind == WaitKind::Init {
            self.times[0] = 0.0;
        }
    }
}

impl Pass for Forward<'_> {
    type Mail = Mail;
    const NAME: &'static str = "Replaying";

    fn advance(&mut self, thread: u32, horizon: u64, desk: &mut Desk<Mail>) -> Status {
        let local = (thread - self.first_thread) as usize;
        loop {
            let player = &mut self.players[local];
            if player.missing > 0 {
                return Status::Blocked;
            }
            if let Some(call) = player.call.take() {
                player.leave(call);
            }
            if player.next == player.tape.len() {
                return Status::Done;
            }
            let mut step = *player.tape.get(player.next);
            if step.enter > horizon {
                return Status::AtHorizon;
            }
            player.spend(step.before, player.now, step.enter);
            if player.finish.is_some_and(|finish| step.enter >= finish) {
                player.finished.get_or_insert(player.times);
            }
            let (entered, free) = (player.times, player.effects[step.call.index()].free);
            let (enter, leave) = (step.enter.max(player.now), step.leave.max(player.now));
            let mut call =
                Call { activity: step.call, ready: enter, leave, kind: WaitKind::LateSender };
            loop {
                let id = StepId { thread, step: self.players[local].next };
                if step.is(Role::Taker) {
                    call.kind = step.kind();

                    if step.has(Flags::GATED) {
                        call.ready = call.ready.max(step.wait_end());
                        self.players[local].missing += 1;
                        let early = step.wait().until.saturating_sub(step.leave) as f32;
                        self.ask(step.wait().hub, Taker { id, early, free }, desk);
                    }
                } else if step.has(Flags::HUB) {
                    let counts = step.gate().hub;
                    self.give(id, &entered, Some([counts.thread, counts.step]), desk);
                } else if step.has(Flags::GATED) {
                    self.give(step.gate().hub, &entered, None, desk);
                }
                let player = &mut self.players[local];
                player.next += 1;
                if player.next == player.tape.len()
                    || !player.tape.get(player.next).has(Flags::CONTINUES)
                {
                    player.call = Some(call);
                    break;
                }
                step = *player.tape.get(player.next);
            }
        }
    }

    fn receive(&mut self, mail: Mail, desk: &mut Desk<Mail>) {
        match mail {
            Mail::Give { hub, times, counts } => self.give(hub, &times, counts, desk),
            Mail::Ask { hub, taker } => self.ask(hub, taker, desk),
            Mail::Open { taker, times } => self.open(taker, &times, desk),
        }
    }

    fn touch(&self, thread: u32) {
        let player = &self.players[(thread - self.first_thread) as usize];
        player.tape.touch(player.next..player.next.saturating_add(STEPS_TOUCHED));
        std::hint::black_box(
            player.effects.iter().take(STEPS_TOUCHED as usize).fold(0, |all, it| all | it.free),
        );
    }

    fn position(&mut self, thread: u32) -> u64 {
        self.players[(thread - self.first_thread) as usize].call.map_or(0, |call| call.leave)
    }

    fn release(&mut self, thread: u32) {
        let player = &mut self.players[(thread - self.first_thread) as usize];
        (player.missing, player.released) = (0, player.next);
    }
}
