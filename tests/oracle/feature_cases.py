"""Random scripts for labels, preemption, custom resources, kinds of capacity, placement, refresh and move."""

import random
from collections.abc import Callable

from feature_clusters import GROUPS, LABELS, Cluster, make_cluster
from random_cases import SIZES, ActiveApp, Node, Run
from steps import Ask, Case, Play, Resource

# name -> (scheduler, feature)
PROFILES = {
    f"{scheduler}-{feature}": (scheduler, feature)
    for scheduler, features in (
        ("capacity", ("weights", "absolute", "labels", "mappings", "changes", "preemption")),
        ("fair", ("gpus", "placement", "changes", "preemption")),
    )
    for feature in features
}


class FeatureRun(Run):
    def __init__(self, play: Play, profile: str, seed: int) -> None:
        scheduler, self.feature = PROFILES[profile]
        super().__init__(play, f"{scheduler}-queues", seed)
        self.rng = random.Random(f"{profile}-{seed}")
        self.cluster: Cluster = make_cluster(self.rng, scheduler, self.feature)

    def start(self) -> None:
        self.queues = self.cluster.queues
        labels = LABELS if self.feature == "labels" else None
        self.play("cluster", scheduler=self.scheduler, conf=self.cluster.conf, fair_xml=self.cluster.xml, labels=labels)
        for index in range(self.rng.randint(2, 3) if self.feature == "preemption" else self.rng.randint(4, 6)):
            size = self.rng.choice([[4096, 4], [8192, 8], [16384, 8]])
            self.add_node(f"n{index + 1}", f"/r{index % 2 + 1}", size)

    def add_node(self, name: str, rack: str, resource: Resource) -> None:
        if self.feature == "gpus":
            resource = [*resource, 4 if not self.nodes else self.rng.choice([0, 2, 4])]
        label = self.rng.choice([None, *LABELS]) if self.feature == "labels" and self.nodes else None
        self.nodes[name] = Node(rack, resource)
        self.step("add_node", node=name, rack=rack, resource=resource, label=label)

    def submit(self) -> None:
        if len(self.apps) < (4 if self.feature == "preemption" else 10):
            self.apps.append(f"a{len(self.apps) + 1}")
            label = self.rng.choice([None, None, None, *LABELS]) if self.feature == "labels" else None
            seen = self.step(
                "submit",
                app=self.apps[-1],
                queue=self.rng.choice(self.queues),
                master=self.rng.choice(SIZES[:5]),
                user=self.rng.choice(sorted(GROUPS)),
                priority=self.rng.choice([None, None, 3]),
                label=label,
            )
            is_placed = self.feature in ("mappings", "placement") and "error" not in seen
            if is_placed and self.step("report", app=self.apps[-1])["state"] != "FAILED":
                self.step("queue", app=self.apps[-1])

    def asks(self, state: ActiveApp) -> list[Ask]:
        [ask] = super().asks(state)
        if self.feature == "gpus":
            ask["resource"] = [*ask["resource"], {1: 1, 5: 0}[ask["priority"]] + (ask["id"] == 7)]
        elif self.feature == "labels" and (label := self.rng.choice([None, None, "", *LABELS])) is not None:
            ask["label"] = label
        elif self.feature == "preemption":
            ask["count"] = self.rng.choice([2, 5, 12, 30])
        return [ask]

    def refresh(self) -> None:
        cluster = make_cluster(self.rng, self.scheduler, self.feature, like=self.cluster)
        if not self.step("refresh", conf=cluster.conf, fair_xml=cluster.xml).get("refused"):
            self.queues = cluster.queues

    def move(self) -> None:
        app = self.rng.choice(self.apps)
        if "error" not in self.step("move", app=app, queue=self.rng.choice([*self.queues, "nowhere"])):
            self.step("queue", app=app)

    def resize(self) -> None:
        size = self.rng.choice([[4096, 4], [8192, 8], [16384, 8]])
        self.step("resize_node", node=self.rng.choice(sorted(self.nodes)), resource=size)

    def relabel(self) -> None:
        self.step("label_node", node=self.rng.choice(sorted(self.nodes)[1:]), label=self.rng.choice(["", *LABELS]))

    def prioritise(self) -> None:
        self.step("set_priority", app=self.rng.choice(self.apps), priority=self.rng.choice([0, 2, 9]))

    def end_task(self, app: str) -> None:
        if self.feature != "preemption" or self.rng.random() < 0.1:
            super().end_task(app)

    def finish(self, app: str) -> None:
        if self.feature != "preemption":
            super().finish(app)

    def act(self) -> None:
        own: dict[str, list[Callable[[], object]]] = {
            "changes": [self.refresh, self.move, self.move, self.resize, self.prioritise],
            "labels": [self.relabel],
            "preemption": [lambda: self.step("advance", ms=3000)],
        }
        chance = {"changes": 0.06, "labels": 0.01, "preemption": 0.1}.get(self.feature, 0)
        if self.rng.random() < chance:
            self.rng.choice(own[self.feature])()
        else:
            super().act()


def case(profile: str, seed: int, steps: int = 300) -> Case:
    return lambda play: FeatureRun(play, profile, seed).perform(steps)
