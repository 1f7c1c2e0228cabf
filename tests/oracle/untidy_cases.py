"""Random scripts in which nodes and masters misbehave, fall silent and outlive the ResourceManager.

Most actions take a single step, so that a fault or a restart can fall between any two steps of the protocol.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import random_cases
import untidy_settings
from steps import Case, Conf, Observation, Play
from untidy_actors import App, Node, Phase
from untidy_asks import Asker

NODE_SIZES = [[2048, 2], [4096, 4], [6000, 3], [8192, 8], [8192, 8], [16384, 8], [16384, 16]]
TINY_NODE_SIZES = [[128, 4], [512, 1], [4096, 0], [1024, 1]]
MASTER_EXITS = [0, 1, 1, 1, 137, -100, -101, -102, -103, -104, -105, -106, -108, -1000]
TASK_EXITS = [0, 0, 0, 0, 1, 143, -100, -102, -104]
LIVE_APPS = 5
NEVER = 10**9

Action = tuple[float, Callable[[], object]]


@dataclass(frozen=True)
class Profile:
    scheduler: str
    oddness: float  # scales the chance of each kind of misbehaviour, from 0 to 1
    restarts: float = 0  # about how many in a hundred actions are restarts
    queues: bool = False


PROFILES = {
    "fifo-untidy": Profile("fifo", oddness=1),
    "fifo-restart": Profile("fifo", oddness=0.3, restarts=0.8),
}


class Run:
    def __init__(self, play: Play, profile: str, seed: int) -> None:
        self.play, self.profile, self.rng = play, PROFILES[profile], random.Random(f"{profile}-{seed}")
        self.conf: Conf = {}
        self.queues: list[str] = []
        self.nodes: dict[str, Node] = {}
        self.apps: dict[str, App] = {}
        self.seen: list[str] = []  # every container that has a name
        self.turn = 0
        self.last_restart = -NEVER

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def odd(self, probability: float) -> bool:
        return self.chance(probability * self.profile.oddness)

    def start(self) -> None:
        self.conf, self.queues, xml = random_cases.cluster(self.rng, self.profile.scheduler, self.profile.queues)
        if self.chance(0.8):
            self.conf |= untidy_settings.settings(self.rng)
        self.play("cluster", scheduler=self.profile.scheduler, conf=self.conf, fair_xml=xml)
        if self.odd(0.2):
            self.submit()
        for _ in range(self.rng.randint(2, 5)):
            self.new_node()
        self.submit()

    def step(self, op: str, **fields: object) -> Observation:
        """Plays a step, and takes in the orders to the launcher."""
        seen = self.play(op, **fields)
        for name in seen.get("stop_master", []):
            app = self.apps.get(name.split("/")[0])
            if app and app.master and app.master["name"] == name and not self.odd(0.2):
                self.end_master(app, -105)
        for container in seen.get("launch_master", []):
            app = self.apps[container["name"].split("/")[0]]
            self.seen.append(container["name"])
            app.master, app.phase, app.away_until = container, Phase.ORDERED, 0
            app.attempt += 1
        return seen

    # Nodes

    def present_nodes(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.away_until <= self.turn]

    def new_node(self) -> None:
        node = Node(f"n{len(self.nodes) + 1}", f"/r{self.rng.randint(1, 3)}", self.rng.choice(NODE_SIZES))
        self.nodes[node.name] = node
        self.register_node(node)

    def register_node(self, node: Node) -> None:
        if self.odd(0.25):
            node.resource = self.rng.choice(NODE_SIZES)
        if self.odd(0.3):
            for name in list(node.running):
                node.lose(name)
            node.vanished += [name for name, _ in node.exited]
            node.exited = []
        size = self.rng.choice(TINY_NODE_SIZES) if self.odd(0.08) else node.resource
        seen = self.step("add_node", node=node.name, rack=node.rack, resource=size, **node.take_report())
        node.must_register = seen.get("action") != "NORMAL" and self.chance(0.7)

    def node_turn(self, node: Node) -> None:
        if node.must_register and not self.odd(0.1):
            self.register_node(node)
        else:
            self.heartbeat(node)

    def heartbeat(self, node: Node) -> None:
        if not node.healthy and self.chance(0.45):
            node.healthy = True
        exits = node.exited
        seen = self.step("heartbeat", node=node.name, healthy=None if node.healthy else False, **node.take_report())
        node.must_register = "action" in seen
        if (node.must_register or not node.healthy) and not self.odd(0.2):
            node.exited = list(exits)  # The ResourceManager did not read them.
        for name in seen.get("kill", []):
            if not self.odd(0.3):
                node.exit(name, self.rng.choice([-106, -106, 143, 0]))

    def remove_node(self, node: Node) -> None:
        self.step("remove_node", node=node.name)
        node.must_register = self.chance(0.7)
        node.away_until = self.return_turn()

    def turn_unhealthy(self, node: Node) -> None:
        node.healthy = False
        self.step("heartbeat", node=node.name, healthy=False, **node.take_report())

    def lose_container(self, node: Node) -> None:
        if node.running:
            node.lose(self.rng.choice(node.running))

    def repeat_exit(self, node: Node) -> None:
        if exits := (node.past_exits + node.exited)[-3:]:
            name, status = self.rng.choice(exits)
            node.exited.append((name, self.rng.choice([status, status, 2])))

    def node_actions(self, node: Node) -> list[Action]:
        oddness = self.profile.oddness
        return [
            (26, partial(self.node_turn, node)),
            (1.2 * oddness, partial(self.register_node, node)),
            (0.5 * oddness, partial(self.remove_node, node)),
            (0.6 * oddness, partial(self.turn_unhealthy, node)),
            (1.0 * oddness, partial(self.lose_container, node)),
            (1.5 * oddness, partial(self.repeat_exit, node)),
        ]

    # Clients

    def submit(self) -> None:
        name, unmanaged = f"a{len(self.apps) + 1}", self.chance(0.2)
        asker = Asker(self.rng, self.profile.oddness, shield_racks=self.profile.scheduler == "fifo")
        app = App(name, asker, Phase.MUST_REGISTER, 1) if unmanaged else App(name, asker, Phase.NO_MASTER, 0)
        self.apps[name] = app
        size = asker.size() if self.odd(0.4) else self.rng.choice(random_cases.SIZES[:5])
        seen = self.step(
            "submit",
            app=name,
            master=None if unmanaged else size,
            queue="nowhere" if self.odd(0.1) else self.rng.choice(self.queues),
            user=self.rng.choice([None, "bob", "carol"]),
            priority=self.rng.choice([None, None, None, 3]),
            max_attempts=self.rng.choice([None, None, None, -1, 1, 2, 3, 5, 9]),
            keep_containers=self.rng.choice([None, True]),
        )
        if "error" in seen:
            app.phase, app.attempt = Phase.ENDED, 0
        elif self.odd(0.04):
            self.kill(app)

    def report(self, app: App) -> Observation:
        seen = self.step("report", app=app.name)
        over = seen.get("state") in ("FAILED", "KILLED") or seen.get("attempt_state") == "FINISHED"
        if over or "error" in seen:
            app.phase = Phase.ENDED
        return seen

    def kill(self, app: App) -> None:
        self.step("kill", app=app.name)
        if self.chance(0.5):
            self.report(app)

    # Masters

    def call(self, op: str, app: App, **fields: object) -> Observation:
        """A master's call, for its own attempt unless `fields` say otherwise."""
        seen = self.step(op, **{"app": app.name, "attempt": app.attempt, **fields})
        if op == "register" and "error" not in seen:
            app.response_id = 0
        app.response_id = seen.get("response_id", app.response_id)
        for container in seen.get("allocated", []):
            if container["name"] not in self.seen:
                self.seen.append(container["name"])
                app.tasks.append(container)
                if self.chance(0.8):
                    self.nodes[container["node"]].start(container["name"])
                else:
                    app.unstarted.append(container)
        return seen

    def launch_master(self, app: App) -> None:
        assert app.master
        if self.odd(0.15):
            self.call("master_launch_failed", app)
            app.phase = Phase.NO_MASTER if app.phase is Phase.ORDERED else app.phase
            return
        self.nodes[app.master["node"]].start(app.master["name"])
        app.phase, app.launch_unreported = Phase.MUST_REGISTER, True
        if not self.odd(0.25):
            self.report_launch(app)

    def report_launch(self, app: App) -> None:
        app.launch_unreported = False
        self.call("master_launch_failed" if self.odd(0.05) else "master_launched", app)

    def forgotten(self, app: App) -> bool:
        """Hadoop throws a NullPointerException at a `register` or `finish` for an application that it has forgotten."""
        return untidy_settings.MAX_COMPLETED in self.conf and "error" in self.report(app)

    def register(self, app: App) -> None:
        if self.forgotten(app):
            return
        app.phase = Phase.REGISTERED
        self.call("register", app)

    def allocate(self, app: App) -> None:
        fields = self.allocate_fields(app)
        if self.odd(0.1):
            last = app.response_id
            fields["response_id"] = self.rng.choice([last - 1, last - 1, last - 1, last, last - 2, last + 1, 0, -1])
        error = self.call("allocate", app, **fields).get("error")
        if error == "ApplicationMasterNotRegisteredException":
            app.phase = Phase.MUST_REGISTER
        elif error == "ApplicationAttemptNotFoundException":
            self.end_master(app, 1)

    def allocate_fields(self, app: App) -> dict[str, object]:
        fields: dict[str, object] = {}
        racks = {node.name: node.rack for node in self.nodes.values()}
        if len(racks) > 1 and self.chance(0.35 if app.tasks else 0.6):
            fields["asks"] = app.asker.asks(racks)
        release: list[str] = []
        if app.tasks and self.chance(0.4 if self.turn - self.last_restart < 40 else 0.12):
            for _ in range(min(len(app.tasks), self.rng.choice([1, 1, 2, 3]))):
                release.append(app.tasks.pop(self.rng.randrange(len(app.tasks)))["name"])
        if self.odd(0.08):
            own = [name for name in self.seen if name.startswith(app.name + "/")]
            if candidates := self.rng.choice([own, self.seen, release]):
                release.append(self.rng.choice(candidates))
        fields["release"] = release
        places = [*racks, *sorted(set(racks.values())), "*"]
        for name, probability in (("blacklist", 0.08), ("unblacklist", 0.12)):
            if racks and self.odd(probability):
                fields[name] = self.rng.sample(places, self.rng.choice([1, 1, 2]))
        return fields

    def start_task(self, app: App) -> None:
        container = app.unstarted.pop(self.rng.randrange(len(app.unstarted)))
        self.nodes[container["node"]].start(container["name"])

    def end_task(self, app: App) -> None:
        container = app.tasks.pop(self.rng.randrange(len(app.tasks)))
        self.nodes[container["node"]].exit(container["name"], self.rng.choice(TASK_EXITS))

    def finish(self, app: App) -> None:
        if self.forgotten(app):
            return
        app.phase = Phase.FINISHING
        seen = self.call("finish", app, status=self.rng.choice([None, None, "FAILED", "KILLED", "UNDEFINED"]))
        if seen.get("error") == "ApplicationMasterNotRegisteredException":
            app.phase = Phase.MUST_REGISTER

    def end_master(self, app: App, status: int) -> None:
        if app.master:
            self.nodes[app.master["node"]].exit(app.master["name"], status)
        if app.phase is not Phase.ENDED:
            app.phase = Phase.NO_MASTER

    def stray_call(self, app: App) -> None:
        """Any call at any time, by the current attempt, an earlier one or one that is yet to come."""
        if "attempt" not in (seen := self.report(app)):
            return  # Hadoop has no attempt to speak for, and `Script` would crash.
        op = self.rng.choice(["allocate", "allocate", "register", "register", "finish", "master_launched"])
        current = seen["attempt"]
        attempt = self.rng.choice([None, None, None, self.rng.randint(1, current), max(1, current - 1), current + 1])
        self.call(op, app, attempt=attempt, **(self.allocate_fields(app) if op == "allocate" else {}))

    def master_actions(self, app: App) -> list[Action]:
        crash = partial(self.end_master, app, self.rng.choice(MASTER_EXITS))
        allocate, finish = partial(self.allocate, app), partial(self.finish, app)
        report = partial(self.report, app)
        by_phase: dict[Phase, list[Action]] = {
            Phase.NO_MASTER: [(6, report)],
            Phase.ORDERED: [(50, partial(self.launch_master, app)), (3, report)],
            Phase.MUST_REGISTER: [(50, partial(self.register, app)), (2, crash), (3, report)],
            Phase.REGISTERED: [(45, allocate), (1.2, finish), (1.6, crash), (2, report)],
            Phase.FINISHING: [(8, crash), (5, finish), (3, allocate), (4, report)],
        }
        actions = by_phase[app.phase]
        actions.append((0.2 + 0.5 * self.profile.oddness, partial(self.kill, app)))
        if app.launch_unreported:
            actions.append((15, partial(self.report_launch, app)))
        if app.unstarted:
            actions.append((2, partial(self.start_task, app)))
        if app.tasks:
            actions.append((12, partial(self.end_task, app)))
        return actions

    # Time and restarts

    def return_turn(self) -> int:
        """When something that goes away comes back: soon, late or never."""
        return self.turn + self.rng.choices([0, 10, 30, 80, NEVER], [8, 4, 3, 2, 1])[0]

    def long_silence(self) -> None:
        """Lets an expiry interval pass, to the millisecond or beyond, while most nodes and masters keep calling."""
        intervals = untidy_settings.expiry_intervals(self.conf)
        left = self.rng.choice(intervals) + self.rng.choice([-1, 0, 1, 1, 1, 5000])
        if self.chance(0.15):
            self.step("advance", ms=left)
            return
        nodes = [node for node in self.present_nodes() if self.chance(0.8)]
        apps = [app for app in self.present_apps() if self.chance(0.75)]
        stride = max(min(intervals[:2]), left // 3 + 1)
        while left:
            for node in nodes:
                self.node_turn(node)
            for app in apps:
                if app.phase is Phase.REGISTERED:
                    self.allocate(app)
            ms = min(left, stride - 1)
            self.step("advance", ms=ms)
            left -= ms

    def restart(self) -> None:
        self.last_restart = self.turn
        self.step("restart")
        for node in self.nodes.values():
            if node.away_until <= self.turn:
                node.away_until = self.return_turn()
            node.must_register = self.chance(0.5)  # The others first send a heartbeat, and are told to.
            for name in list(node.running):
                if self.chance(0.12):
                    node.exit(name, self.rng.choice(TASK_EXITS))
        for app in self.present_apps():
            if app.phase is not Phase.NO_MASTER:
                app.away_until = self.return_turn()
            if app.phase is Phase.REGISTERED and self.chance(0.5):
                app.phase = Phase.MUST_REGISTER

    def present_apps(self) -> list[App]:
        return [app for app in self.apps.values() if app.phase is not Phase.ENDED and app.away_until <= self.turn]

    def act(self) -> None:
        self.turn += 1
        oddness, nodes, apps = self.profile.oddness, self.present_nodes(), self.present_apps()
        anyone = self.rng.choice(list(self.apps.values()))
        just_restarted = self.turn - self.last_restart < 10
        actions: list[Action] = [
            (4, partial(self.step, "advance", ms=self.rng.choice([1, 200, 1000, 1000, 3000]))),
            (0.3 + 0.3 * oddness, self.long_silence),
            (self.profile.restarts * (2 if just_restarted else 1), self.restart),
            (3 if len(nodes) < 2 and not just_restarted else 0.15, self.new_node),
            (8 if len(apps) < 2 else 2.5 if len(apps) < LIVE_APPS else 0.2, self.submit),
            (3, partial(self.report, anyone)),
            (0.4 * oddness, partial(self.kill, anyone)),
            (3 * oddness, partial(self.stray_call, self.rng.choice([anyone, *apps]))),
        ]
        if nodes:
            actions += self.node_actions(self.rng.choice(nodes))
        if apps:
            actions += self.master_actions(self.rng.choice(apps))
        weights, choices = zip(*actions, strict=True)
        self.rng.choices(choices, weights)[0]()


def case(profile: str, seed: int, steps: int = 400) -> Case:
    def play_case(play: Play) -> None:
        run = Run(play, profile, seed)
        run.start()
        for _ in range(steps):
            run.act()
        for app in run.apps.values():
            run.report(app)

    return play_case
