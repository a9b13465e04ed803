//! Brings together the members of each collective, which all start a group's collectives in one order.

use super::offers::{End, Offer};
use super::verdicts::{Need, News, TOLERANCE, Verdicts};
use crate::WaitKind;
use crate::groups::Groups;
use crate::step::Flags;
use rustc_hash::FxHashMap;

/// Making a communicator, window or file takes long in itself. Shorter waits there are part of that.
pub const LEAST_WAIT_AT_CREATE: u64 = 1_000_000;
/// That a member arrives during another's call may be chance, unless that call has lasted this long.
const LEAST_HOLD_UP: u64 = 50_000;

#[derive(Default)]
pub struct Instances {
    /// By group and place in its order, with how many members will come.
    open: FxHashMap<(u32, u32), (usize, Vec<Offer>)>,
    spare: Vec<Vec<Offer>>,
}

impl Instances {
    #[inline(always)]
    pub fn add(&mut self, offer: &Offer, groups: &Groups, verdicts: &mut Verdicts) {
        let key = (offer.label.group, offer.label.tag);
        let start =
            || (groups.all[key.0 as usize].arrivals(key.1), self.spare.pop().unwrap_or_default());
        let (expected, members) = self.open.entry(key).or_insert_with(start);
        members.push(*offer);
        if members.len() >= *expected {
            members.sort_unstable_by_key(|offer| (offer.member, offer.giver.id));
            judge(members, verdicts);
            members.clear();
            self.spare.extend(self.open.remove(&key).map(|(_, members)| members));
        }
    }

    pub fn abandon(&mut self, verdicts: &mut Verdicts) {
        self.open
            .drain()
            .flat_map(|(_, (_, members))| members)
            .for_each(|offer| verdicts.abandon(&offer));
    }
}

/// `members` are in order of side and rank.
fn judge(members: &[Offer], verdicts: &mut Verdicts) {
    let (kind, flags) = (members[0].kind, members[0].flags);
    let has = |offer: &Offer, flag| offer.flags.contains(flag);
    match kind {
        _ if members.iter().any(|offer| offer.kind != kind) => {
            members.iter().for_each(|offer| verdicts.abandon(offer))
        }
        WaitKind::LateBroadcast | WaitKind::Idle => {
            let takes = |offer: &Offer| !has(offer, Flags::ROOT) && has(offer, Flags::RECEIVES);
            gate(members, members, |offer| has(offer, Flags::ROOT), takes, verdicts);
        }
        WaitKind::EarlyReduce | WaitKind::Join => {
            let gives = |offer: &Offer| !has(offer, Flags::ROOT) && has(offer, Flags::SENDS);
            gate(
                members,
                members,
                gives,
                |offer| has(offer, Flags::ROOT | Flags::RECEIVES),
                verdicts,
            );
        }
        WaitKind::EarlyScan => scan(members, verdicts),
        _ => {
            let gives = |offer: &Offer| has(offer, Flags::SENDS);
            let takes = |offer: &Offer| has(offer, Flags::RECEIVES);
            if flags.contains(Flags::TWO_GROUPS) {
                let (one, other) =
                    members.split_at(members.partition_point(|offer| offer.member >> 31 == 0));
                gate(one, other, gives, takes, verdicts);
                gate(other, one, gives, takes, verdicts);
            } else {
                gate(members, members, gives, takes, verdicts);
            }
        }
    }
}

/// Makes a gate of those `givers` that `give` and those `takers` that `take`, and answers all takers.
#[inline(always)]
fn gate(
    givers: &[Offer],
    takers: &[Offer],
    gives: impl Fn(&Offer) -> bool,
    takes: impl Fn(&Offer) -> bool,
    verdicts: &mut Verdicts,
) {
    let givers = || givers.iter().filter(|offer| gives(offer));
    let Some(hub) = givers().max_by_key(|offer| offer.giver.enter) else {
        return takers.iter().for_each(|offer| verdicts.release(&offer.taker));
    };
    let (kind, until) = (hub.kind, hub.giver.enter);
    let need = match kind {
        WaitKind::Fence | WaitKind::Handle => Need::Possible,
        _ if hub.flags.contains(Flags::LOOSE) => Need::Likely,
        _ => Need::Certain,
    };
    let leaves = takers.iter().filter(|offer| takes(offer) && offer.taker.exists());
    let first_leave = leaves.map(|offer| offer.taker.leave).min().unwrap_or(until);
    let is_blocking =
        |offer: &Offer| offer.taker.exists() && offer.taker.enter == offer.giver.enter;
    let is_among_all =
        !matches!(kind, WaitKind::LateBroadcast | WaitKind::EarlyReduce | WaitKind::Join);
    let longest = givers().map(|offer| until - offer.giver.enter).max().unwrap_or(0);
    // Where clocks are seen to be wrong, short waits do not show who was late.
    let is_doubtful =
        is_among_all && need == Need::Certain && first_leave < until && longest < TOLERANCE;
    let is_slight = is_doubtful || kind == WaitKind::Handle && longest < LEAST_WAIT_AT_CREATE;
    let is_at_once =
        first_leave.saturating_add(if need == Need::Certain { TOLERANCE } else { 0 }) >= until;
    let meets = is_among_all && !is_slight && is_at_once && takers.iter().all(is_blocking);
    let straggler = match kind {
        WaitKind::EarlyReduce => Some(hub),
        WaitKind::LateBroadcast => takers.iter().max_by_key(|offer| offer.giver.enter),
        _ => None,
    };
    // Before tasks were run, all had reached a team's barrier by then.
    let arrived = givers().map(|offer| offer.giver.enter.saturating_sub(offer.lead as u64)).max();

    let mut gated = 0;
    for offer in takers {
        let taker = &offer.taker;
        if meets {
            let first_leave =
                if kind == WaitKind::Idle { taker.enter.max(until) } else { first_leave };
            verdicts
                .reply(offer.giver.id, News::MeetsGroup { group: offer.label.group, first_leave });
        }
        // A member may pass data on, or need room for it. That is no wait state, but a replay must know.
        let holds_up = |late: &&Offer| {
            let is_waiting = takes(offer) && until > taker.enter;
            !is_waiting
                && (taker.enter.saturating_add(LEAST_HOLD_UP)..taker.leave)
                    .contains(&late.giver.enter)
        };
        if let Some(late) = straggler.filter(holds_up) {
            verdicts.link(taker, &late.giver, Need::Observed, Flags::NEVER_WAITS);
            continue;
        } else if !takes(offer) {
            verdicts.release(taker);
            continue;
        }
        let (rest, flags) = match kind {
            WaitKind::TeamBarrier => (
                until.saturating_sub(taker.enter.max(arrived.unwrap_or(until))),
                Flags::MEETS_GROUP,
            ),
            _ if meets => (taker.leave.saturating_sub(first_leave.max(until)), Flags::MEETS_GROUP),
            _ if is_doubtful => {
                (taker.leave.saturating_sub(until), Flags::MEETS_GROUP | Flags::BLAMELESS)
            }
            _ => (taker.leave.saturating_sub(hub.giver.leave), Flags::empty()),
        };
        gated += u32::from(verdicts.take(taker, &hub.giver, need, rest, flags));
    }
    if gated > 0 {
        let others = || givers().filter(|offer| offer.giver.id != hub.giver.id);
        others().for_each(|offer| verdicts.reply(offer.giver.id, News::Gate(hub.giver.id)));
        let other_givers = others().count() as u32;
        verdicts.reply(hub.giver.id, News::Counts { other_givers, takers: gated });
    }
    if verdicts.is_measuring() && need == Need::Certain {
        bound_by_first(
            givers(),
            takers.iter().filter(|offer| takes(offer) && offer.taker.exists()),
            verdicts,
        );
    }
}

/// Every taker leaves after every giver has entered. Which giver is the latest cannot be told before
/// clocks agree, and all pairs would be too many, so each is compared with the first of the other kind.
fn bound_by_first<'a>(
    givers: impl Iterator<Item = &'a Offer> + Clone,
    takers: impl Iterator<Item = &'a Offer> + Clone,
    verdicts: &mut Verdicts,
) {
    let (Some(giver), Some(taker)) = (givers.clone().next(), takers.clone().next()) else { return };
    takers.for_each(|other| verdicts.order(&giver.giver, &other.taker));
    givers.for_each(|other| verdicts.order(&other.giver, &taker.taker));
}

/// Each member waits for the latest of those before it.
fn scan(members: &[Offer], verdicts: &mut Verdicts) {
    let mut latest: Option<&End> = None;
    for offer in members {
        match latest.filter(|_| offer.flags.intersects(Flags::SENDS | Flags::RECEIVES)) {
            Some(hub) => verdicts.link(&offer.taker, hub, Need::Certain, Flags::empty()),
            None => verdicts.release(&offer.taker),
        }
        latest = latest.filter(|hub| hub.enter > offer.giver.enter).or(Some(&offer.giver));
    }
}
