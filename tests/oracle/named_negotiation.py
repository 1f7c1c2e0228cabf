"""One short script for each rule of opportunistic containers, updates and constraints. Hadoop supplies the answers."""

from named import CS, DOMINANT, GB, ask, beat, case
from steps import Conf, Play, Resource

RM = "yarn.resourcemanager."
# Hadoop draws one of the least loaded nodes at random, so only a choice of one repeats.
OPPORTUNISTIC = {
    RM + "opportunistic-container-allocation.enabled": "true",
    RM + "opportunistic-container-allocation.nodes-used": "1",
}
HANDLER = RM + "placement-constraints.handler"
MANY = {CS + "per-node-heartbeat.maximum-offswitch-assignments": "9"}
SCHEDULER = MANY | {HANDLER: "scheduler"}
PROCESSOR = {HANDLER: "placement-processor"}


def start(play: Play, app: str) -> None:
    play("submit", app=app)
    play("register", app=app)


def spare(count: int, resource: Resource = GB, **more: object) -> dict[str, object]:
    return ask(count, resource, opportunistic=True, **more)


def tagged(count: int, tag: str, constraint: str | None = None, **more: object) -> dict[str, object]:
    return {"resource": GB, "count": count, "tags": [tag], **({"constraint": constraint} if constraint else {}), **more}


def update(container: str, kind: str, resource: Resource | None = None, **more: object) -> dict[str, object]:
    return {"container": container, "kind": kind, **({"resource": resource} if resource else {}), **more}


def queues(play: Play, **waiting: int) -> None:
    """Each node reports a queue of 3, and the nodes are ranked."""
    for node, length in waiting.items():
        play("heartbeat", node=node, queue=[length, 3])
    play("advance", ms=1000)


def rounds(play: Play, count: int, app: str = "a") -> None:
    for _ in range(count):
        beat(play, 1, "n1", "n2")
        play("allocate", app=app)


def running(play: Play, resource: Resource) -> None:
    """The container `a/1` runs on n1."""
    start(play, "a")
    play("allocate", app="a", asks=[ask(1, resource)])
    beat(play, 1, "n1")
    play("allocate", app="a")
    play("heartbeat", node="n1", started=["a/1"])


@case()
def opportunistic_asks_are_guaranteed_while_that_is_off(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", asks=[spare(2)])
    rounds(play, 2)


@case(conf=OPPORTUNISTIC)
def opportunistic_grants_fill_the_shortest_queue(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", asks=[spare(7, [1500, 9])])
    queues(play, n1=1, n2=2)
    play("allocate", app="a")
    play("allocate", app="a")
    play("advance", ms=1000)
    play("allocate", app="a")
    queues(play, n1=0, n2=0)
    play("allocate", app="a", release=["a/1"])
    play("advance", ms=600_001)
    play("allocate", app="a")


@case("capacity", conf=OPPORTUNISTIC | {RM + "opportunistic.max.container-allocation.per.am.heartbeat": "2"})
def opportunistic_asks_go_by_place_and_from_the_last_priority(play: Play) -> None:
    start(play, "a")
    queues(play, n1=0, n2=0)
    near = [spare(1, at="n1", priority=2), spare(2, at="/r1", priority=2), spare(3, priority=2)]
    play("allocate", app="a", asks=[spare(2), *near])
    play("allocate", app="a", blacklist=["n2"])
    play("allocate", app="a", unblacklist=["n2"])
    play("allocate", app="a")


@case("capacity", conf=OPPORTUNISTIC | {RM + "nm-container-queuing.min-queue-length": "1"})
def the_queue_limit_follows_the_lengths(play: Play) -> None:
    for first, second in ((0, 0), (2, 9), (30, 40), (99, 1)):
        play("heartbeat", node="n1", queue=[first, 50])
        play("heartbeat", node="n2", queue=[second, 50])
        play("advance", ms=1000)
    play("heartbeat", node="n1", queue=[0, 50])


@case()
def a_container_grows_and_shrinks(play: Play) -> None:
    running(play, [2048, 1])
    play("allocate", app="a", updates=[update("a/1", "grow", [3500, 1])])
    rounds(play, 2)
    play("heartbeat", node="n1", grown=[["a/1", [4096, 1]]])
    play("allocate", app="a", updates=[update("a/1", "shrink", GB)])
    rounds(play, 2)


@case("capacity")
def a_growth_that_the_node_never_hears_of_is_undone(play: Play) -> None:
    running(play, GB)
    play("allocate", app="a", updates=[update("a/1", "grow", [4096, 1])])
    rounds(play, 1)
    for _ in range(3):
        play("advance", ms=300_000)
        rounds(play, 1)


@case("capacity", conf=DOMINANT | MANY)
def a_growth_holds_a_full_node(play: Play) -> None:
    running(play, [2048, 1])
    play("allocate", app="a", asks=[ask(2, [2048, 1])])
    beat(play, 1, "n1")
    play("allocate", app="a", updates=[update("a/1", "grow", [6144, 2])])
    rounds(play, 1)
    play("allocate", app="a", release=["a/2"])
    rounds(play, 2)


@case()
def bad_updates_are_answered_one_by_one(play: Play) -> None:
    running(play, [2048, 1])
    for updates in (
        [update("a/1", "grow", [4096, 1], version=3)],
        [update("a/1", "grow", [9000, 1]), update("a/1", "shrink", [-1, 1])],
        [update("a/1", "promote")],
        [update("a/1", "grow", [4096, 1]), update("a/1", "grow", [6144, 1])],
    ):
        play("allocate", app="a", updates=updates)
    play("allocate", app="a", release=["a/1"])
    play("allocate", app="a", updates=[update("a/1", "shrink", GB)])
    rounds(play, 2)


def promotion(play: Play) -> None:
    start(play, "a")
    queues(play, n1=0, n2=1)
    play("allocate", app="a", asks=[spare(1, [2048, 1])])
    play("heartbeat", node="n1", started=["a/1"])
    for _ in range(2):
        play("allocate", app="a", updates=[update("a/1", "promote")])
    rounds(play, 2)
    play("allocate", app="a", updates=[update("a/1", "demote")])
    rounds(play, 2)


@case(conf=OPPORTUNISTIC)
def a_container_is_promoted_and_demoted(play: Play) -> None:
    promotion(play)


@case("capacity", conf=OPPORTUNISTIC | {RM + "auto-update.containers": "true"})
def updates_can_go_straight_to_the_node(play: Play) -> None:
    promotion(play)


@case("fifo")
def a_signal_goes_with_the_next_heartbeat(play: Play) -> None:
    running(play, GB)
    for command in ("OUTPUT_THREAD_DUMP", "FORCEFUL_SHUTDOWN"):
        play("signal", container="a/1", command=command)
    play("heartbeat", node="n1", exited=[["a/1", 137]])
    play("signal", container="a/1", command="GRACEFUL_SHUTDOWN")


@case("capacity")
def constraints_are_refused_by_default(play: Play) -> None:
    play("submit", app="a")
    play("register", app="a", constraints={"zk": "NOTIN,NODE,zk"})
    start(play, "b")
    play("allocate", app="b", schedule=[tagged(1, "zk")])


@case("fifo", "fair", conf={HANDLER: "scheduler"})
def only_capacity_handles_constraints_itself(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", schedule=[tagged(1, "zk")])


def under(handler: Conf, prefix: str) -> None:
    """Registers the scripts that both handlers play."""

    def spread(play: Play) -> None:
        start(play, "a")
        play("allocate", app="a", schedule=[tagged(3, "zk", "NOTIN,NODE,zk")])
        rounds(play, 7)
        play("allocate", app="a", release=["a/1"])
        rounds(play, 2)

    def follow(play: Play) -> None:
        play("submit", app="a")
        play("register", app="a", constraints={"web": "CARDINALITY,NODE,web,0,1"})
        play("allocate", app="a", schedule=[tagged(1, "db")])
        rounds(play, 2)
        play("allocate", app="a", schedule=[tagged(3, "web", "IN,RACK,db", id=1)])
        rounds(play, 7)

    def look_at_others(play: Play) -> None:
        play("submit", app="b", tags=["cache"])
        play("register", app="b")
        play("allocate", app="b", schedule=[tagged(1, "x")])
        rounds(play, 2, "b")
        start(play, "a")
        tests = [
            "NOTIN,NODE,x",
            "NOTIN,NODE,not-self/x",
            "IN,RACK,all/x",
            "IN,NODE,app-tag/cache/x",
            "IN,NODE,app-tag/no/x",
        ]
        play("allocate", app="a", schedule=[tagged(1, "y", test, id=number) for number, test in enumerate(tests)])
        rounds(play, 3)

    def go_by_attributes(play: Play) -> None:
        play("add_node", node="n3", resource=[8192, 8], attributes={"os": "arm"})
        play("set_attributes", node="n2", attributes={"java": "17"})
        start(play, "a")
        tests = ["java=17", "AND(java!=17:nm.yarn.io/os!=arm)", "OR(java=8:nm.yarn.io/os=arm)", "os=arm"]
        play("allocate", app="a", schedule=[tagged(1, "y", test, id=number) for number, test in enumerate(tests)])
        for _ in range(3):
            play("heartbeat", node="n3")
            rounds(play, 1)

    for body in (spread, follow, look_at_others, go_by_attributes):
        body.__name__ = f"{prefix}_constraints_{body.__name__}"
        case("capacity", conf=handler)(body)


under(SCHEDULER, "scheduler")
under(PROCESSOR, "processor")


@case("capacity", conf=SCHEDULER)
def scheduling_requests_beside_an_ask_are_dropped(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", asks=[ask(1)], schedule=[tagged(1, "zk", id=1)])
    rounds(play, 2)


@case("capacity", conf=SCHEDULER)
def only_the_count_of_a_scheduling_request_can_change(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", schedule=[tagged(1, "zk", "NOTIN,NODE,db")])
    play("allocate", app="a", schedule=[tagged(2, "zk", "NOTIN,NODE,db")])
    rounds(play, 1)
    play("allocate", app="a", schedule=[tagged(1, "other", "NOTIN,NODE,db")])
    play("allocate", app="a", asks=[ask(1)])
    play("allocate", app="a", schedule=[tagged(1, "zk", "NOTIN,NODE,db")])
    play("allocate", app="a", schedule=[tagged(0, "zk", "NOTIN,NODE,db")])
    play("allocate", app="a", asks=[ask(1)])
    play("allocate", app="a", schedule=[tagged(1, "other", "NOTIN,NODE,db")])
    rounds(play, 1)


@case("fifo", "fair", conf=PROCESSOR)
def only_capacity_takes_the_processors_places(play: Play) -> None:
    start(play, "a")
    play("allocate", app="a", schedule=[tagged(1, "zk")])
    rounds(play, 8)
