"""Random scripts that follow Hadoop's answers, so that every step is one a real client could take."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from steps import Ask, Case, Conf, Container, Observation, Play, Resource

CS = "yarn.scheduler.capacity."
SIZES = [[512, 1], [1024, 1], [1024, 2], [1500, 1], [2048, 1], [3072, 2], [4096, 1]]
# name -> (scheduler, features)
PROFILES: dict[str, tuple[str, set[str]]] = {
    "fifo": ("fifo", {"locality"}),
    "fifo-faults": ("fifo", {"faults"}),
    "capacity-basic": ("capacity", set()),
    "capacity-queues": ("capacity", {"queues"}),
    "capacity-locality": ("capacity", {"queues", "locality"}),
    "capacity-faults": ("capacity", {"queues", "faults"}),
    "fair-basic": ("fair", set()),
    "fair-queues": ("fair", {"queues"}),
    "fair-locality": ("fair", {"queues", "locality"}),
    "fair-faults": ("fair", {"queues", "faults"}),
}


def capacity_cluster(rng: random.Random, nested: bool) -> tuple[Conf, list[str]]:
    if not nested:
        return {
            CS + "root.queues": "default",
            CS + "root.default.capacity": "100",
            CS + "maximum-am-resource-percent": "0.5",
        }, ["default"]
    conf = {
        CS + "root.queues": "prod,dev",
        CS + "root.prod.queues": "etl,web",
        CS + "maximum-am-resource-percent": rng.choice(["0.25", "0.5"]),
        "yarn.cluster.max-application-priority": "5",
        CS + "node-locality-delay": rng.choice(["0", "2", "40"]),
        CS + "per-node-heartbeat.maximum-offswitch-assignments": rng.choice(["1", "1", "4"]),
    }
    if rng.random() < 0.5:
        conf[CS + "resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    for left, right in (("prod", "dev"), ("prod.etl", "prod.web")):
        share = rng.choice([25, 40, 50, 70])
        for queue, capacity in ((left, share), (right, 100 - share)):
            conf[f"{CS}root.{queue}.capacity"] = str(capacity)
            conf[f"{CS}root.{queue}.maximum-capacity"] = rng.choice(["80", "100"])
    for queue in ("dev", "prod.etl", "prod.web"):
        conf[f"{CS}root.{queue}.user-limit-factor"] = rng.choice(["1", "2", "10"])
        conf[f"{CS}root.{queue}.minimum-user-limit-percent"] = rng.choice(["25", "50", "100"])
        conf[f"{CS}root.{queue}.ordering-policy"] = rng.choice(["fifo", "fifo", "fair"])
    return conf, ["dev", "etl", "web"]


def fair_cluster(rng: random.Random, nested: bool) -> tuple[Conf, list[str], str | None]:
    conf = {"yarn.scheduler.fair.assignmultiple": rng.choice(["true", "false"])}
    if not nested:
        return conf, ["default"], None
    conf["yarn.scheduler.fair.locality.threshold.node"] = rng.choice(["-1", "0.5"])
    conf["yarn.scheduler.fair.locality.threshold.rack"] = rng.choice(["-1", "0.5"])
    policy = rng.choice(["fair", "drf"])

    def leaf(name: str) -> str:
        body = f"<weight>{rng.choice([1, 2, 3])}</weight>"
        for element in (
            "<minResources>4096 mb, 4 vcores</minResources>",
            "<maxResources>12288 mb, 12 vcores</maxResources>",
            "<maxRunningApps>2</maxRunningApps>",
            "<schedulingPolicy>fifo</schedulingPolicy>",
        ):
            body += element if rng.random() < 0.3 else ""
        return f'<queue name="{name}">{body}</queue>'

    xml = (
        f"<allocations><defaultQueueSchedulingPolicy>{policy}</defaultQueueSchedulingPolicy>"
        f'<queue name="prod">{leaf("etl")}{leaf("web")}</queue>{leaf("dev")}</allocations>'
    )
    return conf, ["root.dev", "root.prod.etl", "root.prod.web"], xml


def cluster(rng: random.Random, scheduler: str, nested: bool) -> tuple[Conf, list[str], str | None]:
    """A scheduler's properties, the queues that take applications, and Fair's allocation file."""
    if scheduler == "capacity":
        return *capacity_cluster(rng, nested), None
    if scheduler == "fair":
        return fair_cluster(rng, nested)
    return {}, ["default"], None


@dataclass
class Node:
    """`started` and `exited` wait for the next heartbeat."""

    rack: str
    resource: Resource
    running: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    exited: list[tuple[str, int]] = field(default_factory=list)


@dataclass
class ActiveApp:
    """A registered application: its containers, and the size it uses at each priority and request id."""

    containers: list[Container] = field(default_factory=list)
    sizes: dict[tuple[int, int], Resource] = field(default_factory=dict)


class Run:
    def __init__(self, play: Play, profile: str, seed: int) -> None:
        self.play, self.rng = play, random.Random(f"{profile}-{seed}")
        self.scheduler, self.features = PROFILES[profile]
        self.nodes: dict[str, Node] = {}
        self.masters: dict[str, Container] = {}  # app -> its master's container, from launch to exit
        self.active: dict[str, ActiveApp] = {}
        self.apps: list[str] = []
        self.queues: list[str] = []

    def start(self) -> None:
        conf, self.queues, xml = cluster(self.rng, self.scheduler, "queues" in self.features)
        self.play("cluster", scheduler=self.scheduler, conf=conf, fair_xml=xml)
        for index in range(self.rng.randint(3, 6)):
            self.add_node(f"n{index + 1}", f"/r{index % 2 + 1}", self.rng.choice([[4096, 4], [8192, 8], [16384, 8]]))

    def step(self, op: str, **fields: object) -> Observation:
        seen = self.play(op, **fields)
        for name in seen.get("stop_master", []):
            app = name.split("/")[0]
            if app in self.masters and self.masters[app]["name"] == name:
                self.active.pop(app, None)
                self.exit(self.masters.pop(app), -105)
        for container in seen.get("launch_master", []):
            self.launch_master(container)
        return seen

    def add_node(self, name: str, rack: str, resource: Resource) -> None:
        self.nodes[name] = Node(rack, resource)
        self.step("add_node", node=name, rack=rack, resource=resource)

    def launch(self, container: Container) -> None:
        if node := self.nodes.get(container["node"]):
            node.running.append(container["name"])
            node.started.append(container["name"])

    def exit(self, container: Container, status: int) -> None:
        self.exit_on(container["node"], container["name"], status)

    def exit_on(self, host: str, name: str, status: int) -> None:
        node = self.nodes.get(host)
        if node and name in node.running:
            node.running.remove(name)
            node.exited.append((name, status))

    def launch_master(self, container: Container) -> None:
        app = container["name"].split("/")[0]
        if "faults" in self.features and self.rng.random() < 0.1:
            self.step("master_launch_failed", app=app)
            return
        self.masters[app] = container
        self.launch(container)
        self.step("master_launched", app=app)
        self.step("register", app=app)
        self.active[app] = ActiveApp()

    def submit(self) -> None:
        if len(self.apps) < 10:
            self.apps.append(f"a{len(self.apps) + 1}")
            queues = "queues" in self.features
            self.step(
                "submit",
                app=self.apps[-1],
                queue=self.rng.choice(self.queues),
                master=self.rng.choice(SIZES[:5]),
                user=self.rng.choice(["alice", "bob", "carol"]) if queues else None,
                priority=self.rng.choice([None, None, 3]) if queues else None,
                keep_containers=self.rng.choice([None, True]) if "faults" in self.features else None,
            )

    def heartbeat(self) -> None:
        name = self.rng.choice(sorted(self.nodes))
        node = self.nodes[name]
        started, exited = node.started, node.exited
        node.started, node.exited = [], []
        for victim in self.step("heartbeat", node=name, started=started, exited=exited).get("kill", []):
            self.exit_on(name, victim, -106)

    def asks(self, state: ActiveApp) -> list[Ask]:
        priority, request_id = self.rng.choice([1, 1, 5]), self.rng.choice([0, 0, 7])
        size = state.sizes.setdefault((priority, request_id), self.rng.choice(SIZES))
        ask: Ask = {
            "priority": priority,
            "id": request_id,
            "resource": size,
            "count": self.rng.choice([0, 1, 2, 3, 5, 12]),
        }
        if "locality" not in self.features or self.rng.random() < 0.3:
            return [ask]
        host = self.rng.choice(sorted(self.nodes))
        wider = {"relax": False} if self.rng.random() < 0.2 else {}
        return [{**ask, "at": host}, {**ask, "at": self.nodes[host].rack, **wider}, {**ask, **wider}]

    def allocate(self, app: str) -> None:
        state = self.active[app]
        fields: dict[str, object] = {}
        if self.rng.random() < 0.35:
            fields["asks"] = self.asks(state)
        if state.containers and self.rng.random() < 0.1:
            fields["release"] = [state.containers.pop(self.rng.randrange(len(state.containers)))["name"]]
        if "locality" in self.features and self.rng.random() < 0.08:
            fields[self.rng.choice(["blacklist", "unblacklist"])] = [self.rng.choice(sorted(self.nodes))]
        for container in self.step("allocate", app=app, **fields).get("allocated", []):
            state.containers.append(container)
            self.launch(container)

    def end_task(self, app: str) -> None:
        containers = self.active[app].containers
        if containers:
            self.exit(containers.pop(0), self.rng.choice([0, 0, 0, 1]))

    def finish(self, app: str) -> None:
        del self.active[app]
        self.step("finish", app=app)
        self.exit(self.masters.pop(app), 0)

    def crash_master(self, app: str) -> None:
        del self.active[app]
        self.exit(self.masters.pop(app), self.rng.choice([1, 1, -104, -101]))

    def replace_node(self) -> None:
        name = self.rng.choice(sorted(self.nodes))
        node = self.nodes.pop(name)
        self.step("remove_node", node=name)
        self.add_node(name + "x", node.rack, node.resource)

    def act(self) -> None:
        actions: list[tuple[float, Callable[[], object]]] = [
            (45, self.heartbeat),
            (4, self.submit),
            (10, lambda: self.step("advance", ms=self.rng.choice([200, 1000]))),
        ]
        if self.active:
            app = self.rng.choice(sorted(self.active))
            actions += [
                (30, lambda: self.allocate(app)),
                (12, lambda: self.end_task(app)),
                (1.5, lambda: self.finish(app)),
            ]
            if "faults" in self.features:
                actions += [
                    (1.5, lambda: self.crash_master(app)),
                    (0.7, self.replace_node),
                    (0.5, lambda: self.step("kill", app=app)),
                ]
        weights, choices = zip(*actions, strict=True)
        self.rng.choices(choices, weights)[0]()

    def perform(self, steps: int) -> None:
        self.start()
        self.submit()
        for _ in range(steps):
            self.act()
        for app in self.apps:
            self.step("report", app=app)


def case(profile: str, seed: int, steps: int = 300) -> Case:
    return lambda play: Run(play, profile, seed).perform(steps)
