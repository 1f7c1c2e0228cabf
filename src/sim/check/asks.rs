//! The totals that an ApplicationMaster (AM) has sent, and what the ResourceManager (RM) has left of them.

use std::time::Duration;

use super::{
    Subject,
    cause::Cause,
    finding::{At, Case},
    leeway::Leeway,
};
use crate::{
    collections::{Map, Set},
    protocol::{AllocateRequest, Answers},
    records::{Container, ExecutionType, Place, Resource, ResourceRequest, Text},
    scheduler::AskKey,
    sim::Trap,
};

#[derive(Debug, Default)]
pub(super) struct Asks {
    totals: Map<AskKey, Total>,
    /// The sum of `open`.
    open: u64,
    /// How many totals there were after the last sweep.
    kept: usize,
}

#[derive(Debug, Default)]
struct Total {
    size: Resource,
    /// The last count that the RM took.
    sent: u32,
    /// That count, less the grants that it has led to.
    open: u32,
    /// The grants since that count, and those of them that came in the same call's reply.
    served: u32,
    crossed: u32,
    /// The hosts and racks that are asked for.
    places: Set<Text>,
    /// Why its grants may be too many.
    surplus: Option<Cause>,
    /// Why they may be too few.
    shortfall: Option<Cause>,
    debt: Option<(Duration, Debt)>,
}

/// What is wrong with an ask, unless a later call puts it right.
#[derive(Debug)]
enum Debt {
    Ignored(u32),
    Lacks { named: Text, missing: &'static str },
}

pub(super) const fn key_of(container: &Container) -> AskKey {
    AskKey::new(container.priority, container.request_id)
}

const fn key(ask: &ResourceRequest) -> AskKey {
    AskKey::new(ask.priority, ask.request_id)
}

fn totals(asks: &[ResourceRequest]) -> impl Iterator<Item = &ResourceRequest> {
    asks.iter().filter(|ask| ask.place == Place::Any)
}

/// The entry for `*` that counts, and how many grants in the reply were made before it was read.
type Changes<'a> = Map<AskKey, (&'a ResourceRequest, u32)>;

impl Asks {
    /// How many containers the RM still has to grant.
    pub(super) const fn open(&self) -> u64 {
        self.open
    }

    /// The RM has taken `asks`, and replied with `grants`, of which it had made the guaranteed ones before.
    /// `prompt` is the news, if any, that
    /// the AM may be answering. Returns the keys whose totals went up.
    pub(super) fn served(
        &mut self,
        case: &mut Case<'_>,
        asks: &[ResourceRequest],
        grants: &[Container],
        prompt: Option<&Cause>,
    ) -> Vec<AskKey> {
        let mut changes = last_totals(case, asks);
        let is_guaranteed = |container: &&Container| container.execution_type == ExecutionType::Guaranteed;
        for container in grants.iter().filter(is_guaranteed) {
            match changes.get_mut(&key_of(container)) {
                Some((_, unseen)) => *unseen += 1,
                None => self.granted(container),
            }
        }

        let closed: Set<_> = totals(asks).filter(|ask| ask.count == 0).map(key).collect();
        let mut raised = Vec::new();
        for (&key, &(ask, unseen)) in &changes {
            let total = self.totals.entry(key).or_default();
            self.open = self.open - u64::from(total.open) + u64::from(ask.count);
            if ask.count > 0 && closed.contains(&key) {
                // It was closed earlier in the call, as when its size changes on purpose.
                total.size = ask.resource.clone();
            }
            if total.replace(case, ask, unseen, prompt) {
                raised.push(key);
            }
        }
        self.note_places(case, asks, &changes);
        grants.iter().filter(|container| !is_guaranteed(container)).for_each(|container| self.granted(container));
        if !changes.is_empty() && !case.record.met.contains(Trap::TwoSizesAtOnePriority) {
            let (last, _) = changes[changes.len() - 1];
            let differs = |key: &AskKey, total: &Total| key.priority == last.priority && total.size != last.resource;
            // A few suffice, since this only says whether the trap was met.
            if last.count > 0 && self.totals.iter().take(16).any(|(key, total)| total.sent > 0 && differs(key, total)) {
                case.meet(Trap::TwoSizesAtOnePriority);
            }
        }
        raised
    }

    fn granted(&mut self, container: &Container) {
        let Some(total) = self.totals.get_mut(&key_of(container)) else { return };
        self.open -= u64::from(total.open > 0);
        (total.open, total.served) = (total.open.saturating_sub(1), total.served.saturating_add(1));
        total.debt.take_if(|(_, debt)| matches!(debt, Debt::Lacks { .. }));
        total.shortfall.take_if(|cause| matches!(cause, Cause::Beside { .. }));
        // These were not on their way when the total was lowered. They come of its not being corrected.
        if let Some(Cause::Lowered { at, total: count, unseen }) = total.surplus {
            total.surplus = Some(Cause::Crossed { at, total: count, unseen });
        }
    }

    /// The RM has taken a call's scheduling requests. A count may be a total or so many more, and is taken for the
    /// latter, which finds fault with less.
    pub(super) fn scheduled(&mut self, case: &mut Case<'_>, call: &AllocateRequest, answers: &Answers) {
        let rejected = answers.rejected.iter().map(|it| (&it.request, false));
        for (request, is_new) in rejected.chain(call.scheduling_requests.iter().map(|it| (it, true))) {
            let total = self.totals.entry(AskKey::new(request.priority, request.request_id)).or_default();
            let open = match request.count {
                count if !is_new => total.open.saturating_sub(count),
                0 => 0,
                count => total.open.saturating_add(count),
            };
            self.open = self.open - u64::from(total.open) + u64::from(open);
            (total.open, total.size) = (open, request.resource.clone());
            let is_beside = is_new && open > 0 && totals(&call.asks).next().is_some();
            total.shortfall = is_beside.then_some(Cause::Beside { at: case.now });
            case.meet(Trap::SchedulingRequestDropped);
        }
    }

    fn note_places(&mut self, case: &mut Case<'_>, asks: &[ResourceRequest], changes: &Changes<'_>) {
        for ask in asks {
            let Place::Named(name) = &ask.place else { continue };
            let total = self.totals.entry(key(ask)).or_default();
            if ask.count == 0 {
                total.places.swap_remove(name);
                total.debt.take_if(|(_, debt)| matches!(debt, Debt::Lacks { named, .. } if named == name));
                continue;
            }
            case.meet(Trap::HostIsOnlyAHint);
            total.places.insert(name.clone());
            if name.starts_with('/') {
                total.debt.take_if(|(_, debt)| matches!(debt, Debt::Lacks { missing: RACK, .. }));
            }
            if total.sent == 0 && !changes.contains_key(&key(ask)) {
                total.debt.get_or_insert((case.now, Debt::Lacks { named: name.clone(), missing: "`*`" }));
            }
        }
        for (key, _) in changes.iter().filter(|(_, (ask, _))| !ask.relax_locality && ask.count > 0) {
            let total = &mut self.totals[key];
            if let Some(host) = total.places.first().filter(|_| !total.places.iter().any(|it| it.starts_with('/'))) {
                total.debt = Some((case.now, Debt::Lacks { named: host.clone(), missing: RACK }));
            }
        }
    }

    /// The RM answered a call with its last reply, which had `grants`, and so ignored the totals that are new in it.
    pub(super) fn ignored(
        &mut self,
        now: Duration,
        asks: &[ResourceRequest],
        first: &[ResourceRequest],
        grants: &[Container],
    ) {
        if asks == first {
            return;
        }
        let mut unseen = Map::<_, u32>::default();
        grants.iter().for_each(|container| *unseen.entry(key_of(container)).or_default() += 1);
        let first: Map<_, _> = totals(first).map(|ask| (key(ask), ask.count)).collect();
        for ask in totals(asks).filter(|ask| first.get(&key(ask)) != Some(&ask.count)) {
            let total = self.totals.entry(key(ask)).or_default();
            // Once it has seen the grants, the AM may find that the RM holds just what it wants.
            let wanted = ask.count.saturating_sub(unseen.get(&key(ask)).copied().unwrap_or(0));
            if total.open != ask.count && total.open != wanted {
                total.debt = Some((now, Debt::Ignored(ask.count)));
                total.shortfall = Some(Cause::Ignored { at: now, total: ask.count });
            }
        }
    }

    /// A call with these asks was lost or refused.
    pub(super) fn not_delivered(&mut self, now: Duration, asks: &[ResourceRequest]) {
        for ask in totals(asks).filter(|ask| ask.count > 0) {
            let shortfall = &mut self.totals.entry(key(ask)).or_default().shortfall;
            if !matches!(shortfall, Some(Cause::Forgotten { .. })) {
                *shortfall = Some(Cause::NotDelivered { at: now, total: ask.count });
            }
        }
    }

    /// A new RM has taken over, and holds no asks.
    pub(super) fn forgotten(&mut self, now: Duration) {
        for total in self.totals.values_mut() {
            let shortfall = (total.open > 0).then_some(Cause::Forgotten { at: now, open: total.open });
            let shortfall = shortfall.or(total.shortfall.take());
            *total = Total { size: total.size.clone(), shortfall, ..Total::default() };
        }
        self.open = 0;
    }

    /// Why `container` may go unused, going by how it was asked for.
    pub(super) fn surplus_cause(&self, container: &Container) -> Option<Cause> {
        self.totals.get(&key_of(container))?.surplus.clone()
    }

    /// How `container` differs from what was asked for.
    pub(super) fn rounding(&self, container: &Container) -> Option<Cause> {
        let asked = &self.totals.get(&key_of(container))?.size;
        let granted = &container.resource;
        let differs = (asked.memory_mb, asked.vcores) != (granted.memory_mb, granted.vcores);
        differs.then(|| Cause::Rounded { asked: asked.clone(), granted: granted.clone() })
    }

    /// Whether `container` is on none of the hosts that were named for it.
    pub(super) fn displacement(&self, container: &Container) -> Option<Cause> {
        let (places, host) = (&self.totals.get(&key_of(container))?.places, &container.node.host);
        let is_elsewhere = !places.contains(host) && places.iter().any(|place| !place.starts_with('/'));
        is_elsewhere.then(|| Cause::Elsewhere { host: host.clone() })
    }

    /// The likeliest reason for there being too few containers. A replaced total is common, so it comes last.
    pub(super) fn shortfall(&self) -> Option<(AskKey, &Cause)> {
        let causes = self.totals.iter().filter_map(|(key, total)| Some((*key, total.shortfall.as_ref()?)));
        causes.min_by_key(|(_, cause)| matches!(cause, Cause::Replaced { .. }))
    }

    /// Since when each of the debts has stood.
    pub(super) fn debts(&self) -> impl Iterator<Item = Duration> {
        self.totals.values().filter_map(|total| Some(total.debt.as_ref()?.0))
    }

    pub(super) fn report_overdue(&self, case: &mut Case<'_>, leeway: &Leeway) {
        for (&key, total) in &self.totals {
            let Some((at, debt)) = total.debt.as_ref().filter(|(at, _)| leeway.is_overdue(*at, case.now)) else {
                continue;
            };
            let (kind, what) = match debt {
                Debt::Ignored(total) => (Trap::LostReply, Cause::Ignored { at: *at, total: *total }.to_string()),
                Debt::Lacks { named, missing } => (
                    Trap::HostIsOnlyAHint,
                    format!("At {} the AM asked for {named:?}, but not for {missing}. That is never served.", At(*at)),
                ),
            };
            case.report(kind, Subject::Ask(key), what);
        }
    }

    /// Drops the totals that are done with, once they have doubled in number. `held` are the keys of live containers.
    pub(super) fn sweep(&mut self, held: impl Iterator<Item = AskKey>) {
        if self.totals.len() > 2 * self.kept + 16 {
            let held: Set<_> = held.collect();
            let is_doubtful = |total: &Total| !matches!(total.shortfall, None | Some(Cause::Replaced { .. }));
            self.totals.retain(|key, it| it.open > 0 || it.debt.is_some() || is_doubtful(it) || held.contains(key));
            self.kept = self.totals.len();
        }
    }
}

const RACK: &str = "its rack";

/// Each key's last entry for `*`. An earlier one in the same call is lost.
fn last_totals<'a>(case: &mut Case<'_>, asks: &'a [ResourceRequest]) -> Changes<'a> {
    let mut changes = Changes::default();
    for ask in totals(asks) {
        let Some((earlier, _)) = changes.insert(key(ask), (ask, 0)) else { continue };
        if earlier.count == 0 || ask.count == 0 {
            continue;
        }
        if earlier.resource != ask.resource {
            report_two_sizes(case, earlier.count, &earlier.resource, ask);
        } else if earlier.count == ask.count {
            let what = format!("One call had several counts of {} for it. The RM kept only the last.", ask.count);
            case.report(Trap::CountsAsIncrements, Subject::Ask(key(ask)), what);
        }
    }
    changes
}

fn report_two_sizes(case: &mut Case<'_>, count: u32, size: &Resource, later: &ResourceRequest) {
    let ResourceRequest { count: new_count, resource, .. } = later;
    let what = format!("An ask for {new_count} of {resource} replaced the open one for {count} of {size}.");
    case.report(Trap::TwoSizesAtOnePriority, Subject::Ask(key(later)), what);
}

impl Total {
    /// Takes a new count. Returns whether it is more than the AM had reason to think open.
    fn replace(&mut self, case: &mut Case<'_>, ask: &ResourceRequest, unseen: u32, prompt: Option<&Cause>) -> bool {
        let (at, total, served) = (case.now, ask.count, self.served);
        let (believed, open) = (self.open.saturating_sub(self.crossed), self.open.saturating_sub(unseen));
        let is_raised = total > believed;
        let counts_served = is_raised && served > 0 && total >= self.sent && (total > served || total > 1);
        let surplus = match prompt.filter(|_| is_raised) {
            Some(prompt) => Some(prompt.clone()),
            None if total < believed && unseen > 0 => Some(Cause::Lowered { at, total, unseen }),
            None if counts_served && served >= unseen => {
                Some(Cause::SentAgain { at, before: self.sent, served, total })
            }
            None if is_raised && unseen > 0 => Some(Cause::Crossed { at, total, unseen }),
            None => None,
        };
        if is_raised && served > 0 {
            case.meet(Trap::ServedAskSentAgain);
        }
        if unseen > 0 && total != believed {
            case.meet(if is_raised { Trap::TotalCrossesGrants } else { Trap::SurplusHoarded });
        }
        if surplus.is_some() || self.open == 0 {
            self.surplus = surplus;
        }

        self.shortfall.take_if(|cause| !matches!(cause, Cause::Replaced { .. }));
        if total > 0 && open > 0 {
            case.meet(Trap::CountsAsIncrements);
            self.shortfall = Some(Cause::Replaced { at, total, open });
            // What is open only because an earlier total crossed its grants is not wanted.
            if ask.resource != self.size && believed > unseen {
                report_two_sizes(case, believed - unseen, &self.size, ask);
            }
        }
        if total > 0 {
            self.size = ask.resource.clone();
        } else {
            self.places.clear();
        }
        (self.sent, self.open, self.served, self.crossed, self.debt) = (total, total, unseen, unseen, None);
        is_raised
    }
}
