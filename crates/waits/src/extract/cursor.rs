//! Follows one thread's events, and keeps its stack and its time.

use super::sites::{Purpose, SiteFacts};
use super::tallier::Tallier;
use super::{Input, Shared};
use crate::step::Activity;
use crate::thread::Outline;
use parlens_model::{
    Block, BlockReader, Bytes, Communicator, EventKind, Exit, Fold, Interaction, Nanos, Open,
    SiteId,
};

#[derive(Clone, Copy)]
pub struct Frame {
    pub node: u32,
    pub open: Open,
    pub facts: SiteFacts,
    pub entered: u64,
    /// Where its interactions begin in `held`.
    pub first_held: usize,
    /// A call's own time before things nested in it, which is among the timeline's pieces.
    pub lent: u64,
}

pub struct Cursor<'a> {
    /// Within its process.
    pub thread: usize,
    reader: Box<dyn BlockReader + 'a>,
    pub block: Block,
    pub next: usize,
    has_block: bool,
    pub tallier: Tallier<'a>,
    pub outline: Outline,
    /// The first is the root. The next `adopted` are those of the thread that forked this one's team.
    pub frames: Vec<Frame>,
    pub adopted: usize,
    /// The interactions of the calls that are open.
    pub held: Vec<Interaction>,
    /// Time before this has been handed to the timeline.
    pub now: u64,
    /// Off the CPU since `now`, and how much of it no sample has stood for yet.
    off_cpu: u64,
    unsampled: u64,
    /// The edges of the window that lie ahead, the nearest last.
    edges: Vec<u64>,
    pub last_poll: Option<Frame>,
    /// The MPI call or the spin that the last block ended in, with its inputs.
    pub unfinished: Option<(Frame, Vec<u8>)>,
    /// Innermost last.
    pub teams: Vec<Communicator>,
    pub is_idle: bool,
    pub has_begun: bool,
    /// Events are missing, so later ones cannot be matched.
    pub is_cut: bool,
    progress: f64,
}

impl<'a> Cursor<'a> {
    pub fn new(thread: usize, reader: Box<dyn BlockReader + 'a>, input: &'a Input) -> Self {
        let facts = SiteFacts::default();
        let open = Open { site: SiteId::UNKNOWN, inputs: Bytes::default() };
        let window = &input.selection.window;
        Self {
            thread,
            reader,
            block: Block::default(),
            next: 0,
            has_block: false,
            tallier: Tallier::new(input.selection),
            outline: Outline::default(),
            frames: vec![Frame { node: 0, open, facts, entered: 0, first_held: 0, lent: 0 }],
            adopted: 0,
            held: Vec::new(),
            now: 0,
            off_cpu: 0,
            unsampled: 0,
            edges: vec![u64::MAX, window.end.0, window.start.0],
            last_poll: None,
            unfinished: None,
            teams: Vec::new(),
            is_idle: false,
            has_begun: false,
            is_cut: false,
            progress: 0.0,
        }
    }

    /// Goes on until something after `limit` concerns other threads, and returns its time.
    pub fn advance(&mut self, shared: &mut Shared, limit: u64) -> Option<u64> {
        loop {
            let mut edge = self.edges[self.edges.len() - 1];
            while let Some(&event) = self.block.events.get(self.next) {
                let time = event.time.0.max(self.now);
                if time > edge {
                    edge = self.pass_edges(shared, time);
                }
                match event.kind {
                    EventKind::Enter(open) => self.enter(shared, open, time),
                    EventKind::Leave { .. }
                        if time > limit && self.top().facts.purpose.is_mpi() =>
                    {
                        return Some(time);
                    }
                    EventKind::Leave { outputs, exit } => self.leave(shared, outputs, exit, time),
                    EventKind::Interaction(_) if time > limit => return Some(time),
                    EventKind::Interaction(position) => {
                        let interaction = self.block.interactions[position as usize];
                        if self.top().facts.purpose.is_mpi() {
                            self.held.push(interaction);
                        } else {
                            self.interact(shared, interaction, time);
                        }
                    }
                    EventKind::Sample { stack, weight } if !self.top().facts.purpose.is_mpi() => {
                        // It was in this code that the thread lost the CPU.
                        let weight = weight.0.saturating_add(std::mem::take(&mut self.unsampled));
                        let activity = Activity::within(self.top().node);
                        shared.links.timelines[self.thread].sample(activity, stack, weight);
                    }
                    EventKind::OffCpu(time) if self.top().facts.purpose == Purpose::Code => {
                        shared.links.timelines[self.thread].lose_cpu(time.0);
                        self.off_cpu = self.off_cpu.saturating_add(time.0);
                        self.unsampled = self.unsampled.saturating_add(time.0);
                    }
                    EventKind::Folded { first, len } => self.folded(shared, first, len),
                    _ => {}
                }
                self.next += 1;
            }
            self.next_block(shared)?;
        }
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    /// Hands the time up to `time` to the timeline, as the innermost frame's.
    #[inline(always)]
    pub fn spend(&mut self, shared: &mut Shared, activity: Activity, time: u64) {
        let (timeline, last) = (&mut shared.links.timelines[self.thread], self.frames.len() - 1);
        let (frame, mut length) = (&mut self.frames[last], time - self.now);
        self.now = time;
        match frame.facts.purpose {
            Purpose::Code => {
                if self.off_cpu > 0 {
                    let off_cpu = std::mem::take(&mut self.off_cpu).min(length);
                    timeline.add(activity, off_cpu);
                    (length, self.unsampled) = (length - off_cpu, 0);
                }
                timeline.work(activity, length);
            }
            Purpose::Sleep => timeline.sleep(activity, length),
            _ => {
                frame.lent += length;
                timeline.work(Activity::within(frame.node), length);
            }
        }
    }

    #[inline(always)]
    pub fn frame(&mut self, shared: &Shared, open: Open, entered: u64) -> Frame {
        let node = self.tallier.whole.child(self.top().node, open.site);
        let facts = shared.input.sites[open.site.index()];
        Frame { node, open, facts, entered, first_held: self.held.len(), lent: 0 }
    }

    pub fn begin_part(&mut self, first: usize, time: Nanos) {
        self.tallier.begin_part(first, time, self.frames[1..].iter().map(|frame| frame.open));
    }

    #[inline(always)]
    fn enter(&mut self, shared: &mut Shared, open: Open, time: u64) {
        let frame = self.frame(shared, open, time);
        self.spend(shared, Activity::before(frame.node), time);
        self.frames.push(frame);
    }

    #[inline(always)]
    fn leave(&mut self, shared: &mut Shared, outputs: Bytes, exit: Exit, time: u64) {
        let frame = *self.top();
        if frame.facts.purpose.is_mpi() {
            if frame.facts.has_arguments && exit == Exit::Returned {
                let [inputs, outputs] =
                    [frame.open.inputs, outputs].map(|bytes| bytes.of(&self.block.arguments));
                shared.translator.returned(frame.open.site, inputs, outputs, &mut self.held);
            }
            self.leave_mpi(shared, &frame, time);
        } else if self.held.len() > frame.first_held {
            self.leave_barrier(shared, &frame, time);
        } else {
            self.spend(shared, Activity::within(frame.node), time);
        }
        self.held.truncate(frame.first_held);
        self.frames.truncate((self.frames.len() - 1).max(1 + self.adopted));
    }

    fn folded(&mut self, shared: &mut Shared, first: u32, len: u32) {
        let run = first as usize..first as usize + len as usize;
        let (folds, within) = (&self.block.folds[run.clone()], Activity::within(self.top().node));
        let start = folds.iter().map(|fold| fold.first_entry.0).min().unwrap_or(0).max(self.now);
        let end = folds.iter().map(|fold| fold.last_exit.0).max().unwrap_or(0).max(start);
        let is_poll = |fold: &&Fold| shared.input.sites[fold.call.site.index()].purpose.is_poll();
        let (calls, inside) =
            folds.iter().filter(is_poll).fold((0u64, Nanos::ZERO), |sums, fold| {
                (sums.0.saturating_add(fold.calls), sums.1 + fold.inside)
            });
        self.spend(shared, within, start);
        let (inside, mut rest) = (inside.0.min(end - start), end - start);
        if calls > 0 {
            shared.links.timelines[self.thread].polls(start, calls, inside, rest - inside);
        }
        let mut add = |shared: &mut Shared, activity, time: u64| {
            let (timeline, time) = (&mut shared.links.timelines[self.thread], time.min(rest));
            if calls > 0 {
                timeline.add(activity, time)
            } else {
                timeline.work(activity, time)
            }
            rest -= time;
        };
        for position in run {
            let fold = self.block.folds[position];
            let node =
                self.tallier.whole.child(self.frames[self.frames.len() - 1].node, fold.call.site);
            let facts = shared.input.sites[fold.call.site.index()];
            add(shared, Activity::within(node), fold.inside.0);
            if facts.purpose.is_poll() {
                let first_held = self.held.len();
                self.last_poll = Some(Frame {
                    node,
                    open: fold.call,
                    facts,
                    entered: start,
                    first_held,
                    lent: 0,
                });
            }
        }
        add(shared, within, u64::MAX);
        self.now = end;
    }

    /// Keeps what happens on either side of the window's edges apart. Returns the next edge.
    #[cold]
    fn pass_edges(&mut self, shared: &mut Shared, time: u64) -> u64 {
        while let Some(edge) = self.edges.pop_if(|&mut edge| edge < time) {
            let is_in_code = matches!(self.top().facts.purpose, Purpose::Code | Purpose::Sleep);
            let is_spinning = shared.links.timelines[self.thread].is_spinning();
            if edge > self.now && is_in_code && !is_spinning && !self.is_idle {
                self.spend(shared, Activity::within(self.top().node), edge);
                shared.links.timelines[self.thread].flush(edge);
            }
        }
        self.edges[self.edges.len() - 1]
    }

    fn next_block(&mut self, shared: &mut Shared) -> Option<()> {
        loop {
            if std::mem::take(&mut self.has_block) {
                self.end_block(shared);
            }
            let result = self.reader.next(&mut self.block);
            let progress = if result.is_some() { self.reader.progress() } else { 1.0 };
            shared.input.meter.add(progress - std::mem::replace(&mut self.progress, progress));
            if let Err(reason) = result? {
                *self.tallier.seen.damage.entry(reason).or_default() += 1;
                self.is_cut = true;
                continue;
            }
            self.has_block = true;
            self.begin_block(shared);
            if !self.is_cut {
                self.next = 0;
                return Some(());
            }
        }
    }

    fn begin_block(&mut self, shared: &mut Shared) {
        let start = self.block.span.start;
        if !std::mem::replace(&mut self.has_begun, true) {
            (self.now, self.outline.begin) = (start.0, start.0);
            shared.links.timelines[self.thread].end = start.0;
        }
        self.tallier.begin_block(&self.block);
        for (position, open) in (1 + self.adopted..).zip(self.block.open.clone()) {
            match self.frames.get_mut(position).filter(|frame| frame.open.site == open.site) {
                Some(frame) => frame.open = open,
                None => {
                    self.frames.truncate(position);
                    let frame = self.frame(shared, open, self.now);
                    self.frames.push(frame);
                }
            }
        }
        self.frames.truncate(1 + self.adopted + self.block.open.len());
        self.begin_part(0, start);
    }

    fn end_block(&mut self, shared: &Shared) {
        let (len, end) = (self.block.events.len(), self.block.span.end);
        self.tallier.end_part(&mut self.block, len, end, self.is_idle);
        if self.is_cut {
            return;
        }
        self.outline.end = end.0.max(self.now);
        let call = self.frames.iter().rev().find(|frame| frame.facts.purpose.is_mpi()).copied();
        let is_spinning = shared.links.timelines[self.thread].is_spinning();
        let poll = self.last_poll.filter(|poll| is_spinning && poll.open.inputs.len > 0);
        match call.or(poll) {
            Some(frame) => {
                self.unfinished = Some((frame, frame.open.inputs.of(&self.block.arguments).into()))
            }
            None if is_spinning => {}
            None => self.unfinished = None,
        }
        // Its inputs lie in this block.
        self.last_poll.iter_mut().for_each(|poll| poll.open.inputs = Bytes::default());
    }
}
