"""One short script for each feature of the Capacity and Fair schedulers. Hadoop supplies the answers."""

import json
from collections.abc import Callable

import named
import named_clients  # noqa: F401
import named_negotiation  # noqa: F401
from feature_clusters import GROUP_MAPPING, LABELS, MONITOR
from named import CS, GB, ask, beat, start
from steps import Case, Conf, Play

CASES = dict(named.CASES)


def two_queues(a: str = "50", b: str = "50") -> Conf:
    conf = {CS + "root.queues": "a,b", CS + "root.a.capacity": a, CS + "root.b.capacity": b}
    conf |= {f"{CS}root.{queue}.user-limit-factor": "10" for queue in "ab"}
    return conf | {
        CS + "maximum-am-resource-percent": "0.5",
        CS + "per-node-heartbeat.maximum-offswitch-assignments": "9",
    }


def allocations(a: str = "", more: str = "") -> str:
    return f'<allocations><queue name="a">{a}</queue><queue name="b"/>{more}</allocations>'


STARVE = "<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>"
MANY = {"yarn.scheduler.fair.assignmultiple": "true"}


def on(name: str, conf: Conf, xml: str | None = None, labels: dict[str, bool] | None = None) -> Callable[[Case], Case]:
    """Registers a script on two 8 GB nodes, which have GPUs if the cluster counts them."""

    def register(body: Case) -> Case:
        def play_case(play: Play) -> None:
            play("cluster", scheduler=name.split("-")[0], conf=conf, fair_xml=xml, labels=labels)
            size = [8192, 8, 2] if "yarn.resource-types" in conf else [8192, 8]
            for index in (1, 2):
                play("add_node", node=f"n{index}", rack=f"/r{index}", resource=size)
            body(play)

        CASES[name] = play_case
        return body

    return register


def run(play: Play, apps: str, rounds: int, ms: int = 500) -> None:
    """Heartbeats and allocate calls, with nodes that start what is granted and stop what they are told to."""
    news: dict[str, dict[str, list[object]]] = {node: {"started": [], "exited": []} for node in ("n1", "n2")}
    for _ in range(rounds):
        play("advance", ms=ms)
        for node, told in news.items():
            killed = play("heartbeat", node=node, **told).get("kill", [])
            news[node] = {"started": [], "exited": [[name, -106] for name in killed]}
        for app in apps:
            for container in play("allocate", app=app).get("allocated", []):
                news[container["node"]]["started"].append(container["name"])


def compete(play: Play, size: list[int] = GB) -> None:
    for app in "ab":
        start(play, app, queue=app)
    for app in "ab":
        play("allocate", app=app, asks=[ask(20, size)])
    run(play, "ab", 5)


on("capacity-weights-share-the-cluster", two_queues("1w", "3w"))(compete)
on("capacity-absolute-capacities", two_queues("[memory=4096,vcores=4]", "[memory=20480,vcores=20]"))(compete)
DRF = "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>"
on("fair-custom-resource", MANY | {"yarn.resource-types": "gpu"}, allocations(more=DRF))(
    lambda play: compete(play, [1024, 1, 1])
)


@on(
    "capacity-preemption-warns-then-kills",
    two_queues() | {"yarn.resourcemanager.scheduler.monitor.enable": "true", MONITOR + "max_wait_before_kill": "6000"},
)
def reclaim(play: Play) -> None:
    for app in "ab":
        start(play, app, queue=app)
    play("allocate", app="a", asks=[ask(20)])
    run(play, "a", 6)
    play("allocate", app="b", asks=[ask(3)])
    run(play, "ab", 14, ms=3000)


@on(
    "fair-preemption-warns-then-kills",
    MANY
    | {"yarn.scheduler.fair.preemption": "true", "yarn.scheduler.fair.preemption.cluster-utilization-threshold": "0"},
    allocations(more=STARVE),
)
def reclaim_the_only_task(play: Play) -> None:
    """Fair picks victims in hash order, so there is only one to pick."""
    for app in "ab":
        start(play, app, queue=app)
    play("resize_node", node="n1", resource=[2048, 2])
    play("allocate", app="a", asks=[ask(1, [8192, 1])])
    run(play, "a", 3)
    play("refresh", fair_xml=allocations("<weight>0.1</weight>", STARVE))
    play("allocate", app="b", asks=[ask(2)])
    run(play, "ab", 12, ms=3000)


LABELLED = {
    f"{CS}root{queue}.accessible-node-labels.{label}.capacity": share
    for label in LABELS
    for queue, share in (("", "100"), (".a", "100"), (".b", "0"))
}


@on("capacity-labels", two_queues() | LABELLED | {CS + "root.b.accessible-node-labels": "y"}, labels=LABELS)
def labelled_nodes(play: Play) -> None:
    play("label_node", node="n2", label="x")
    for app in "ab":
        start(play, app, queue=app)
    play("allocate", app="b", asks=[ask(1, label="x")])
    play("allocate", app="a", asks=[ask(1, label="z")])
    play("allocate", app="a", asks=[ask(2, label="x")])
    play("allocate", app="b", asks=[ask(9)])
    run(play, "ab", 3)
    play("label_node", node="n2", label="y")
    run(play, "ab", 5)


RULES = (
    '<queuePlacementPolicy><rule name="specified" create="false"/>'
    '<rule name="nestedUserQueue"><rule name="primaryGroup"/></rule></queuePlacementPolicy>'
)


@on("capacity-mappings", two_queues() | GROUP_MAPPING | {CS + "queue-mappings": "u:alice:a,g:dev:b"})
@on("fair-placement-rules", GROUP_MAPPING, allocations(more=RULES))
def placed(play: Play) -> None:
    for app, (user, queue) in enumerate(
        (("alice", "default"), ("bob", "default"), ("alice", "b"), ("carol", "default"))
    ):
        play("submit", app=f"p{app}", master=GB, user=user, queue=queue)
        play("queue", app=f"p{app}")


def submit_all(play: Play, *submissions: tuple[str, str]) -> None:
    """Submits for each user to each queue, and asks where those went that were taken."""
    for index, (user, queue) in enumerate(submissions):
        app = f"p{index}"
        refused = "error" in play("submit", app=app, master=GB, user=user, queue=queue)
        if not refused and play("report", app=app)["state"] != "FAILED":
            play("queue", app=app)


def rule(kind: str, matches: str, policy: str, **more: object) -> dict[str, object]:
    return {"type": kind, "matches": matches, "policy": policy, **more}


CREATES = "auto-queue-creation-v2."
TEAMS = {CS + "root.queues": "default,ops,p", CS + "root.p." + CREATES + "enabled": "true"} | {
    f"{CS}root.{queue}.capacity": "1w" for queue in ("default", "ops", "p")
}
JSON_RULES = [
    rule("application", "p0", "reject"),
    rule("application", "p1", "applicationName", parentQueue="p"),
    rule("application", "*", "reject"),
    rule("application", "p2", "user", parentQueue="root.p", create=False, fallbackResult="reject"),
    rule("application", "p3", "secondaryGroupUser", parentQueue="p", fallbackResult="placeDefault"),
    rule("user", "*", "specified", create="false"),
    rule("user", "alice", "secondaryGroup"),
    rule("user", "bob", "setDefaultQueue", value="p.%primary_group.%user"),
    rule("group", "dev", "defaultQueue"),
    rule("user", "carol", "custom", customPlacement="root.p.%user", create=False),
    rule("group", "dev", "primaryGroupUser", parentQueue="p"),
    rule("user", "dave.x", "primaryGroup", parentQueue="p"),
]


@on(
    "capacity-mapping-rules",
    TEAMS
    | GROUP_MAPPING
    | {
        CS + "mapping-rule-format": "json",
        CS + "mapping-rule-json": json.dumps({"rules": JSON_RULES}),
        CS + "queue-mappings-override.enable": "true",
    },
)
def mapped_by_rules(play: Play) -> None:
    queues = ("default", "ops", "root.p.new", "p.p1", "nowhere")
    users = ("alice", "bob", "carol")
    submit_all(play, *[("alice", "default")] * 4, *((user, queue) for user in users for queue in queues))


RIGHTS = (
    "[user=alice max_priority=4 default_priority=3] [user=nobody group=eng,dev max_priority=2 default_priority=1]"
    "[user=carol max_priority=9 default_priority=8]"
)
PRIORITIES = two_queues() | GROUP_MAPPING
PRIORITIES |= {
    "yarn.cluster.max-application-priority": "6",
    CS + "maximum-am-resource-percent": "1",
    CS + "queue-mappings": "u:%user:a",
    CS + "root.a.default-application-priority": "2",
    CS + "root.a.acl_application_max_priority": RIGHTS,
}


@on("capacity-default-priority", PRIORITIES)
@on("capacity-priority-rights", PRIORITIES | {"yarn.acl.enable": "true"})
def prioritised(play: Play) -> None:
    """The order in which the masters are launched shows the priorities."""
    wishes = [(user, priority) for priority in (0, 1, 2, None, 3, 5, 9) for user in ("alice", "bob", "carol")]
    for index, (user, priority) in enumerate(wishes):
        play("submit", app=f"p{index}", master=GB, user=user, priority=priority)
    play("add_node", node="n3", rack="/r1", resource=[65536, 64])
    for node in ("n1", "n2", "n3", "n3"):
        play("heartbeat", node=node)


TEMPLATES = {
    f"{CS}root.{path}.{CREATES}{kind}.{name}": value
    for path, kind, name, value in (
        ("*", "template", "maximum-capacity", "80"),
        ("p", "template", "maximum-capacity", "50"),
        ("*", "leaf-template", "maximum-applications", "1"),
        ("p", "template", "maximum-applications", "3"),
        ("p.*", "leaf-template", "maximum-capacity", "50"),
        ("*.*", "leaf-template", "maximum-capacity", "25"),
        ("*.*", "template", "maximum-applications", "2"),
    )
}


@on("capacity-templates", TEAMS | TEMPLATES | {CS + "per-node-heartbeat.maximum-offswitch-assignments": "9"})
def templates(play: Play) -> None:
    for app, queue in (("a", "root.p.x"), ("b", "root.p.y.z")):
        start(play, app, queue=queue)
    for app in "ab":
        play("allocate", app=app, asks=[ask(20)])
    run(play, "ab", 3)
    submit_all(play, *[("alice", "root.p.x"), ("alice", "root.p.y.z")] * 3)


@on(
    "capacity-idle-queues-go",
    TEAMS
    | {
        "yarn.resourcemanager.scheduler.monitor.enable": "true",
        "yarn.resourcemanager.scheduler.monitor.policies": "org.apache.hadoop.yarn.server.resourcemanager.scheduler"
        ".capacity.AutoCreatedQueueDeletionPolicy",
        CS + CREATES + "queue-expiration-time": "20",
        CS + "root.p." + CREATES + "max-queues": "1",
    },
)
def idle_queues(play: Play) -> None:
    """The parent has room for one queue, so a submission to another shows whether that has gone."""
    for index, (queue, delay) in enumerate((("x", 5000), ("y.z", 5000), ("w", 19900), ("v", 5000))):
        play("advance", ms=delay)
        for look in range(6):
            app = f"p{index}-{look}"
            play("submit", app=app, master=GB, queue=f"root.p.{queue}")
            if play("report", app=app)["state"] != "FAILED":
                break
            play("advance", ms=20000)
        play("kill", app=app)
        play("advance", ms=20000 - delay)


@on(
    "capacity-preemption-leaves-room-in-pieces",
    two_queues()
    | {
        "yarn.resourcemanager.scheduler.monitor.enable": "true",
        MONITOR + "max_wait_before_kill": "6000",
        MONITOR + "total_preemption_per_round": "1",
        CS + "per-node-heartbeat.maximum-offswitch-assignments": "1",
    },
)
def pieces(play: Play) -> None:
    """Hadoop kills one task on each node for an ask that needs two on one. The case ends before we differ."""
    play("resize_node", node="n2", resource=[6144, 6])
    for app in "ab":
        start(play, app, queue=app)
    play("allocate", app="a", asks=[ask(20)])
    run(play, "a", 9)
    play("allocate", app="b", asks=[ask(1, [2048, 1])])
    run(play, "ab", 16, ms=3000)


@on("capacity-refresh", two_queues() | {CS + "root.a.maximum-capacity": "50"})
def capacity_refresh(play: Play) -> None:
    start(play, queue="a")
    play("allocate", app="a", asks=[ask(20)])
    run(play, "a", 2)
    for conf in (two_queues("50", "70"), two_queues() | {CS + "root.b.state": "STOPPED"}):
        play("refresh", conf=conf)
        run(play, "a", 2)
    play("submit", app="late", master=GB, queue="b")
    play("report", app="late")


@on("fair-refresh", MANY, allocations("<maxResources>4096 mb, 4 vcores</maxResources>"))
def fair_refresh(play: Play) -> None:
    start(play, queue="a")
    play("allocate", app="a", asks=[ask(20)])
    run(play, "a", 2)
    for xml in (allocations("<weight>heavy</weight>"), allocations()):
        play("refresh", fair_xml=xml)
        run(play, "a", 2)


@on(
    "capacity-move", two_queues() | {CS + "root.a.maximum-capacity": "50", "yarn.cluster.max-application-priority": "5"}
)
@on("fair-move", MANY, allocations("<maxResources>4096 mb, 4 vcores</maxResources>"))
def moved(play: Play) -> None:
    start(play, queue="a")
    play("allocate", app="a", asks=[ask(12)])
    run(play, "a", 2)
    play("set_priority", app="a", priority=9)
    for queue in ("nowhere", "b", "a"):
        play("move", app="a", queue=queue)
        play("queue", app="a")
        beat(play, 1, "n1", "n2")
        play("allocate", app="a")


@on(
    "capacity-hold-for-a-later-ask-blocks-the-first",
    {CS + "root.queues": "default", CS + "root.default.capacity": "100"},
)
def hold_for_a_later_ask(play: Play) -> None:
    start(play)
    play("allocate", app="a", asks=[ask(1, [8192, 1], at=place) for place in ("n1", "/r1", "*")])
    beat(play, 1, "n1")
    play("allocate", app="a", asks=[ask(1, [8192, 1], priority=0)])
    beat(play, 5, "n2", "n1")
    play("allocate", app="a")
