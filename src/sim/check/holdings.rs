//! The containers that an ApplicationMaster (AM) has heard of, and what it has done with each.

use std::{hash::BuildHasher, time::Duration};

use rustc_hash::FxBuildHasher;

use super::{
    Finding, Subject,
    asks::{Asks, key_of},
    cause::Cause,
    finding::{At, Case},
    leeway::{GRACE, Leeway},
};
use crate::{
    collections::Map,
    records::{Container, ContainerId, ContainerToken, NmToken, Opaque, Text, minutes},
    scheduler::AskKey,
    sim::{Trap, trap::Traps},
    token::ContainerClaims,
};

#[derive(Debug, Default)]
pub(super) struct Holdings {
    held: Map<ContainerId, Holding>,
    /// Those that are idle, by a hash of their tokens, which is all that a start names them by.
    idle: Map<u64, ContainerId>,
    /// The latest token that the AM has heard for each host, and when.
    tokens: Map<Text, (Duration, Opaque)>,
    /// The oddities of the grants that the AM has started, and so knows how to deal with.
    mastered: Traps,
    has_started: bool,
    /// Containers that expired unused. What the AM does next shows whether it wanted them.
    lapsed: Vec<(AskKey, Duration, Finding)>,
}

#[derive(Debug)]
struct Holding {
    key: AskKey,
    heard: Duration,
    token: u64,
    state: State,
    /// Why it may be one too many.
    surplus: Option<Cause>,
    /// What about it an AM may trip over.
    oddities: Vec<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle,
    /// The AM has tried to start it, or has inherited it.
    Used,
    /// The AM has tried to release it, but this ResourceManager (RM) has not taken that in.
    Releasing {
        since: Duration,
        lost_to: Trap,
    },
    Released,
    /// It was released to an earlier RM. The release is owed again if its node brings it to the new one.
    Forgotten,
    /// The AM has stopped it, or had released it by the time that it ended.
    GivenUp,
    /// It ended, or its grant became void, while the AM held it.
    Lost,
}

/// A container that the AM has tried to start for the first time.
pub(super) struct FirstStart {
    pub(super) container: ContainerId,
    /// For how long the AM had been free to start it.
    pub(super) waited: Duration,
}

fn hash(token: &ContainerToken) -> u64 {
    FxBuildHasher.hash_one(token.as_bytes())
}

impl Holdings {
    pub(super) fn keys(&self) -> impl Iterator<Item = AskKey> {
        self.held.values().map(|holding| holding.key)
    }

    pub(super) fn knows(&self, container: ContainerId) -> bool {
        self.held.contains_key(&container)
    }

    pub(super) fn keep_tokens(&mut self, now: Duration, tokens: &[NmToken]) {
        self.tokens.extend(tokens.iter().map(|it| (it.node.host.clone(), (now, it.token.clone()))));
    }

    /// When the AM heard a token for the host, if that is not the one `shown`.
    pub(super) fn other_token(&self, host: &str, shown: &NmToken) -> Option<Duration> {
        self.tokens.get(host).filter(|(_, token)| *token != shown.token).map(|&(heard, _)| heard)
    }

    /// The AM hears of a grant. Call this before [`keep_tokens`](Self::keep_tokens) for the same reply.
    pub(super) fn granted(&mut self, case: &mut Case<'_>, container: &Container, tokens: &[NmToken], asks: &Asks) {
        let host = &container.node.host;
        let came_before = self.tokens.contains_key(host) && !tokens.iter().any(|token| token.node.host == *host);
        // One that has started nothing at all has some other reason.
        let no_token = (came_before && self.has_started).then(|| Cause::NoToken { host: host.clone() });
        let oddities = [asks.rounding(container), asks.displacement(container), no_token].into_iter().flatten();
        let oddities = oddities.filter(|it| !self.mastered.contains(it.trap())).inspect(|it| case.meet(it.trap()));
        let (oddities, token) = (oddities.collect(), hash(&container.token));
        let (key, surplus) = (key_of(container), asks.surplus_cause(container));
        self.held.insert(container.id, Holding { key, heard: case.now, token, state: State::Idle, surplus, oddities });
        self.idle.insert(token, container.id);
    }

    pub(super) fn inherited(&mut self, now: Duration, container: &Container) {
        let (key, state) = (key_of(container), State::Used);
        let holding = Holding { key, heard: now, token: 0, state, surplus: None, oddities: Vec::new() };
        self.held.entry(container.id).or_insert(holding);
    }

    /// The AM hears of a container's end. Returns whether it had given it up, if it knew of it at all.
    pub(super) fn told(&mut self, container: ContainerId) -> Option<bool> {
        let state = self.set(container, State::Lost)?;
        self.held.swap_remove(&container);
        Some(!matches!(state, State::Idle | State::Used | State::Lost))
    }

    /// Returns the state before.
    fn set(&mut self, container: ContainerId, state: State) -> Option<State> {
        let holding = self.held.get_mut(&container)?;
        if holding.state == State::Idle {
            self.idle.swap_remove(&holding.token);
        }
        Some(std::mem::replace(&mut holding.state, state))
    }

    pub(super) fn start(&mut self, now: Duration, token: &ContainerToken, leeway: &Leeway) -> Option<FirstStart> {
        // An update gives a container another token.
        let first_token = || Some(self.held.get(&ContainerClaims::peek(token.as_bytes())?.id)?.token);
        let token = Some(hash(token)).filter(|hash| self.idle.contains_key(hash)).or_else(first_token)?;
        let container = self.idle.swap_remove(&token)?;
        let holding = self.held.get_mut(&container)?;
        (holding.state, self.has_started) = (State::Used, true);
        holding.oddities.drain(..).for_each(|oddity| self.mastered.insert(oddity.trap()));
        Some(FirstStart { container, waited: leeway.free(holding.heard, now) })
    }

    /// Why the container may be one too many.
    pub(super) fn surplus_cause(&self, container: ContainerId) -> Option<&Cause> {
        self.held.get(&container)?.surplus.as_ref()
    }

    /// The likeliest reason for there being too many, and the container that it brought.
    pub(super) fn excess(&self) -> Option<(ContainerId, &Cause)> {
        let used = self.held.iter().filter(|(_, holding)| holding.state == State::Used);
        used.filter_map(|(id, holding)| Some((*id, holding.surplus.as_ref()?))).max_by_key(|(id, _)| *id)
    }

    pub(super) fn released(&mut self, container: ContainerId) {
        match self.held.get(&container).map(|holding| holding.state) {
            Some(State::GivenUp | State::Lost) => self.give_up(container),
            _ => _ = self.set(container, State::Released),
        }
    }

    /// The AM has made a release that had no effect.
    pub(super) fn release_failed(&mut self, now: Duration, container: ContainerId, lost_to: Trap) {
        if self
            .held
            .get(&container)
            .is_some_and(|holding| !matches!(holding.state, State::Released | State::GivenUp | State::Lost))
        {
            self.set(container, State::Releasing { since: now, lost_to });
        }
    }

    /// The AM has done all that it can to be rid of the container.
    pub(super) fn give_up(&mut self, container: ContainerId) {
        self.set(container, State::GivenUp);
    }

    /// A new RM has taken over. Grants that were not started are void.
    pub(super) fn forgotten(&mut self) {
        self.idle.clear();
        for holding in self.held.values_mut() {
            holding.state = match holding.state {
                State::Releasing { .. } | State::Released => State::Forgotten,
                State::Idle => State::Lost,
                state => state,
            };
        }
    }

    /// A node has brought a running container to the new RM.
    pub(super) fn recovered(&mut self, now: Duration, container: ContainerId) {
        if let Some(holding) = self.held.get_mut(&container).filter(|holding| holding.state == State::Forgotten) {
            holding.state = State::Releasing { since: now, lost_to: Trap::RmFailover };
        }
    }

    /// The RM has ended a container, other than by its release. `is_waiting` says whether the AM has an open ask.
    pub(super) fn ended(
        &mut self,
        case: &mut Case<'_>,
        id: ContainerId,
        expired: bool,
        is_waiting: bool,
        leeway: &Leeway,
    ) {
        let Some(holding) = self.held.get(&id) else { return };
        let (held, free) = (case.now - holding.heard, leeway.free(holding.heard, case.now));
        let is_held = matches!(holding.state, State::Idle | State::Used | State::Lost);
        if holding.state != State::Idle {
            holding.report_lost_release(case, id, leeway);
        } else if expired && free >= GRACE && free >= held / 2 && self.idle.len() > case.record.spares {
            if is_waiting {
                let what = format!("{}, while the AM waited for more containers.", lapse(holding.heard));
                case.report(Trap::HeldTooLong, Subject::Container(id), what);
            } else {
                self.lapsed.push((holding.key, holding.heard, self.hoarded(case, id, holding, "It expired unused.")));
            }
        }
        self.set(id, if is_held { State::Lost } else { State::GivenUp });
    }

    /// The AM has made a call, which `raised` some totals. If it asks again for what expired, it did want that.
    pub(super) fn called(&mut self, case: &mut Case<'_>, raised: &[AskKey]) {
        let now = case.now;
        let is_clear =
            |(key, _, finding): &mut (AskKey, Duration, Finding)| raised.contains(key) || now - finding.elapsed > GRACE;
        for (_, heard, mut finding) in self.lapsed.extract_if(.., is_clear) {
            if now - finding.elapsed <= GRACE {
                (finding.kind, finding.what) =
                    (Trap::HeldTooLong, format!("{}, and the AM asked again.", lapse(heard)));
            }
            case.record.add(finding);
        }
    }

    fn hoarded(&self, case: &Case<'_>, id: ContainerId, holding: &Holding, outcome: &str) -> Finding {
        let odd = holding.oddities.iter().find(|oddity| !self.mastered.contains(oddity.trap()));
        let cause = holding.surplus.as_ref().or(odd);
        let heard = At(holding.heard);
        let mut what = format!("The AM was granted it at {heard}, and neither started nor released it. {outcome}");
        what.extend(cause.map(|cause| format!(" {cause}")));
        case.finding(cause.map_or(Trap::SurplusHoarded, Cause::trap), Subject::Container(id), what)
    }

    pub(super) fn report_lapsed(&self, case: &mut Case<'_>) {
        self.lapsed.iter().for_each(|(_, _, finding)| case.record.add(finding.clone()));
    }

    /// Since when each of the releases that are owed has stood.
    pub(super) fn debts(&self) -> impl Iterator<Item = Duration> {
        self.held.values().filter_map(|holding| match holding.state {
            State::Releasing { since, .. } => Some(since),
            _ => None,
        })
    }

    /// Reports lost releases and, unless the AM may be gathering a gang, the idle containers beyond its spares.
    pub(super) fn report_overdue(&self, case: &mut Case<'_>, is_waiting: bool, leeway: &Leeway) {
        self.held.iter().for_each(|(id, holding)| holding.report_lost_release(case, *id, leeway));
        let is_overdue = |id: &ContainerId| !is_waiting && leeway.is_overdue(self.held[id].heard, case.now);
        let mut idle: Vec<_> = self.idle.values().copied().filter(is_overdue).collect();
        idle.sort_unstable();
        for id in idle.into_iter().skip(case.record.spares) {
            let outcome = format!("It has been idle for {:?}.", case.now - self.held[&id].heard);
            let finding = self.hoarded(case, id, &self.held[&id], &outcome);
            case.record.add(finding);
        }
    }

    pub(super) fn idle(&self) -> usize {
        self.idle.len()
    }
}

fn lapse(heard: Duration) -> String {
    format!("The AM was granted it at {}. It expired unstarted", At(heard))
}

impl Holding {
    fn report_lost_release(&self, case: &mut Case<'_>, id: ContainerId, leeway: &Leeway) {
        let State::Releasing { since, lost_to } = self.state else { return };
        if leeway.is_overdue(since, case.now) {
            let how = if lost_to == Trap::RmFailover {
                "the new RM knew nothing of that"
            } else {
                "the RM never took that in"
            };
            let what = format!("The AM had released it, but at {} {how}. It did not release it again.", At(since));
            case.report(lost_to, Subject::Container(id), what);
        }
    }
}

impl FirstStart {
    /// Whether the AM's own delay is to blame, if the node finds the token expired.
    pub(super) fn is_late(&self, case: &Case<'_>) -> bool {
        self.waited >= if case.record.has_skew { minutes(5) } else { GRACE }
    }
}
