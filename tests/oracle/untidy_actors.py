"""What the nodes and masters of an untidy case remember. `away_until` is the turn at which one acts again."""

import enum
from dataclasses import dataclass, field

from steps import Container, Resource
from untidy_asks import Asker


@dataclass
class Node:
    """A NodeManager. `started`, `exited` and `vanished` wait for its next report."""

    name: str
    rack: str
    resource: Resource
    healthy: bool = True
    must_register: bool = False
    away_until: int = 0
    running: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    exited: list[tuple[str, int]] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    past_exits: list[tuple[str, int]] = field(default_factory=list)

    def start(self, name: str) -> None:
        self.running.append(name)
        self.started.append(name)

    def exit(self, name: str, status: int) -> None:
        if name in self.running:
            self.running.remove(name)
            self.exited.append((name, status))

    def lose(self, name: str) -> None:
        self.running.remove(name)
        self.vanished.append(name)

    def take_report(self) -> dict[str, object]:
        report: dict[str, object] = {"started": self.started, "exited": self.exited, "vanished": self.vanished}
        self.past_exits += self.exited
        self.started, self.exited, self.vanished = [], [], []
        return report


class Phase(enum.Enum):
    """How far an application's master has come, as far as the script can tell."""

    NO_MASTER = enum.auto()
    ORDERED = enum.auto()
    MUST_REGISTER = enum.auto()
    REGISTERED = enum.auto()
    FINISHING = enum.auto()
    ENDED = enum.auto()


@dataclass
class App:
    name: str
    asker: Asker
    phase: Phase
    attempt: int
    master: Container | None = None
    launch_unreported: bool = False
    response_id: int = 0
    away_until: int = 0
    tasks: list[Container] = field(default_factory=list)
    unstarted: list[Container] = field(default_factory=list)
