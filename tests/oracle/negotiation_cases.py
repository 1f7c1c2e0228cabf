"""Random scripts with opportunistic containers, updates and constraints.

They keep clear of the places where docs/differences.md says that we depart from Hadoop.
"""

import random
from typing import Any

import random_cases
from named_negotiation import HANDLER, OPPORTUNISTIC, RM
from random_cases import SIZES, ActiveApp
from steps import Ask, Case, Conf, Observation, Play

# name -> (the profile that it builds on, features)
PROFILES: dict[str, tuple[str, set[str]]] = {
    "fifo-opportunistic": ("fifo", {"opportunistic"}),
    "capacity-opportunistic": ("capacity-faults", {"opportunistic"}),
    "fair-opportunistic": ("fair-faults", {"opportunistic"}),
    "capacity-updates": ("capacity-locality", {"updates"}),
    "capacity-promotions": ("capacity-faults", {"opportunistic", "updates"}),
    "fair-promotions": ("fair-queues", {"opportunistic", "updates"}),
    "capacity-constraints": ("capacity-queues", {"scheduler"}),
    "capacity-processor": ("capacity-queues", {"placement-processor"}),
}
HANDLERS = {"scheduler", "placement-processor"}
TAGS = ["a", "b", "c"]


def constraint(rng: random.Random, depth: int = 0) -> str:
    if depth < 2 and rng.random() < 0.25:
        return f"{rng.choice(['AND', 'OR'])}({constraint(rng, depth + 1)}:{constraint(rng, depth + 1)})"
    scope, tag = rng.choice(["NODE", "NODE", "RACK"]), rng.choice(["", "", "all/", "not-self/"]) + rng.choice(TAGS)
    forms = [f"NOTIN,{scope},{tag}"] * 3 + [f"CARDINALITY,{scope},{tag},0,{rng.randint(1, 3)}"] * 2
    return rng.choice([*forms, f"IN,{scope},{tag}", f"NOTIN,{scope},a,b", "disk=ssd", "disk!=ssd"])


class Run(random_cases.Run):
    def __init__(self, play: Play, profile: str, seed: int) -> None:
        base, features = PROFILES[profile]
        super().__init__(self.amend, base, seed)
        self.hadoop, self.rng, self.features = play, random.Random(f"{profile}-{seed}"), self.features | features
        self.latest: dict[str, Any] = {}  # Each container as it was last granted or updated.
        self.growing: set[str] = set()
        self.grown: dict[str, list[object]] = {}
        self.requests: dict[tuple[str, int], Ask] = {}

    def settings(self) -> Conf:
        conf: Conf = {HANDLER: min(self.features & HANDLERS)} if self.features & HANDLERS else {}
        if "opportunistic" in self.features:
            conf |= OPPORTUNISTIC | {
                RM + "opportunistic.max.container-allocation.per.am.heartbeat": self.rng.choice(["-1", "3"]),
                RM + "nm-container-queuing.min-queue-length": "1",
                RM + "nm-container-queuing.load-comparator": "QUEUE_LENGTH" + self.rng.choice(["", "_THEN_RESOURCES"]),
            }
        if "updates" in self.features:
            conf[RM + "auto-update.containers"] = self.rng.choice(["false", "false", "true"])
            conf[RM + "rm.container-allocation.expiry-interval-ms"] = self.rng.choice(["600000", "6000"])
        return conf

    def amend(self, op: str, **fields: Any) -> Observation:  # noqa: ANN401
        """Adds the features' fields to a step, and follows what it observes."""
        if op == "cluster":
            fields["conf"] |= self.settings()
        elif op == "heartbeat":
            fields["grown"] = self.grown.pop(fields["node"], [])
            fields["queue"] = [self.rng.choice([0, 0, 1, 2, 4]), 4] if "opportunistic" in self.features else None
        elif op == "register" and self.features & HANDLERS and self.rng.random() < 0.3:
            fields["constraints"] = {self.rng.choice(TAGS): constraint(self.rng)}
        seen = self.hadoop(op, **fields)
        for container in seen.get("allocated", []) + seen.get("updated", []):
            self.latest[container["name"]] = container
            if container.get("kind") == "grow" and self.rng.random() < 0.7:
                self.grown.setdefault(container["node"], []).append([container["name"], container["resource"]])
        if op == "add_node" and self.features & HANDLERS and self.rng.random() < 0.5:
            self.hadoop("set_attributes", node=fields["node"], attributes={"disk": self.rng.choice(["ssd", "hdd"])})
        return seen

    def asks(self, state: ActiveApp) -> list[Ask]:
        asks = super().asks(state)
        if "opportunistic" in self.features and self.rng.random() < 0.5:
            return [{**ask, "opportunistic": True} for ask in asks]
        return asks

    def call(self, app: str, **fields: object) -> None:
        for container in self.step("allocate", app=app, **fields).get("allocated", []):
            self.active[app].containers.append(container)
            self.launch(container)

    def update(self, app: str) -> None:
        # Hadoop crashes on a shrink in the call that hands over a growth.
        self.call(app)
        if not self.active[app].containers:
            return
        name = self.rng.choice(self.active[app].containers)["name"]
        (memory, cores), kinds = self.latest[name]["resource"], ["shrink"]
        if self.latest[name].get("opportunistic"):
            kinds += ["promote"] * 3
        else:
            kinds += ["grow"] * 2 + ["demote"] * ("opportunistic" in self.features and name not in self.growing)
        if self.scheduler == "fair":  # It miscounts what is free once an ask for room has been replaced.
            kinds = ["promote" if self.latest[name].get("opportunistic") else "demote"]
        update: dict[str, object] = {"container": name, "kind": self.rng.choice(kinds)}
        if update["kind"] == "grow":
            self.growing.add(name)
            update["resource"] = [memory + self.rng.choice([1, 1024, 3072]), cores + self.rng.choice([0, 0, 1])]
        elif update["kind"] == "shrink":
            update["resource"] = [self.rng.randint(1, memory), self.rng.randint(1, cores)]
        if self.rng.random() < 0.1:
            update["version"] = self.rng.randint(0, 2)
        self.call(app, updates=[update])

    def schedule(self, app: str) -> None:
        requests = []
        for request_id in self.rng.sample(range(100, 104), self.rng.choice([1, 1, 2])):
            fresh = {"id": request_id, "resource": self.rng.choice(SIZES), "tags": [self.rng.choice(TAGS)]}
            # Hadoop's scheduler crashes on a second count for a request with no constraint.
            if "scheduler" in self.features or self.rng.random() < 0.85:
                fresh["constraint"] = constraint(self.rng)
            request = self.requests.setdefault((app, request_id), fresh)
            requests.append({**request, "count": self.rng.choice([0, 1, 1, 2, 3, 5])})
        self.call(app, schedule=requests)

    def finish(self, app: str) -> None:
        # Hadoop goes on counting the tags of a container that ends before it is handed over.
        own = [{**request, "count": 0} for (owner, _), request in self.requests.items() if owner == app]
        self.call(app, schedule=own or None)
        if "placement-processor" in self.features:
            self.call(app)
        super().finish(app)

    def act(self) -> None:
        if not self.active or self.rng.random() > 0.15:
            super().act()
        elif self.features & HANDLERS:
            self.schedule(self.rng.choice(sorted(self.active)))
        elif "updates" in self.features:
            self.update(self.rng.choice(sorted(self.active)))


def case(profile: str, seed: int) -> Case:
    return lambda play: Run(play, profile, seed).perform(300)
