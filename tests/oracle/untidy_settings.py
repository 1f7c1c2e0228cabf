"""Random values for the ResourceManager's own settings, which every scheduler shares."""

import random

from steps import Conf

RM = "yarn.resourcemanager."
NODE_EXPIRY = "yarn.nm.liveness-monitor.expiry-interval-ms"
MASTER_EXPIRY = "yarn.am.liveness-monitor.expiry-interval-ms"
CONTAINER_EXPIRY = RM + "rm.container-allocation.expiry-interval-ms"
MAX_COMPLETED = RM + "max-completed-applications"
AM_BLACKLISTING = RM + "am-scheduling.node-blacklisting-"
DEFAULT_EXPIRIES = {NODE_EXPIRY: 600_000, MASTER_EXPIRY: 900_000, CONTAINER_EXPIRY: 600_000}

# property -> (the chance that it is set, its values)
CHOICES: dict[str, tuple[float, list[object]]] = {
    "yarn.scheduler.minimum-allocation-mb": (0.35, [256, 512, 1000, 2048]),
    "yarn.scheduler.minimum-allocation-vcores": (0.2, [2]),
    "yarn.scheduler.maximum-allocation-mb": (0.35, [4096, 5000, 16384]),
    "yarn.scheduler.maximum-allocation-vcores": (0.3, [2, 3, 16]),
    RM + "am.max-attempts": (0.6, [1, 3, 4, 6]),
    RM + "am.global.max-attempts": (0.35, [1, 3, 5]),
    # Hadoop forgets early releases after the node interval of real time, so that must outlast a case.
    NODE_EXPIRY: (0.4, [60_000, 200_000, 2_000_000]),
    MASTER_EXPIRY: (0.4, [20_000, 100_000, 2_000_000]),
    CONTAINER_EXPIRY: (0.5, [3_000, 10_000, 100_000]),
    AM_BLACKLISTING + "enabled": (0.5, ["true", "true", "false"]),
    AM_BLACKLISTING + "disable-threshold": (0.6, [0.34, 0.5, 0.8, 1.0]),
    MAX_COMPLETED: (0.15, [0, 1, 2]),
}


def settings(rng: random.Random) -> Conf:
    return {name: str(rng.choice(values)) for name, (chance, values) in CHOICES.items() if rng.random() < chance}


def expiry_intervals(conf: Conf) -> list[int]:
    return [int(conf.get(name, default)) for name, default in DEFAULT_EXPIRIES.items()]
