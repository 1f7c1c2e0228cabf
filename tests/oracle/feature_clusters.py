"""The random queue trees of feature_cases.py: the usual one, with one feature's settings added."""

import random
from dataclasses import dataclass

from random_cases import CS, cluster
from steps import Conf

LABELS = {"x": True, "y": False}  # name -> exclusive
GROUPS = {"alice": "eng,ops", "bob": "dev", "carol": "ops,dev"}
GROUP_MAPPING = {"hadoop.user.group.static.mapping.overrides": ";".join(f"{u}={g}" for u, g in GROUPS.items())}
PAIRS = (("prod", "dev"), ("prod.etl", "prod.web"))
MONITOR = "yarn.resourcemanager.monitor.capacity.preemption."


@dataclass
class Cluster:
    conf: Conf
    queues: list[str]
    xml: str | None


def weights(rng: random.Random, tree: Cluster) -> None:
    for queue in (queue for pair in PAIRS for queue in pair):
        tree.conf[f"{CS}root.{queue}.capacity"] = rng.choice(["1w", "2w", "3w", "0.5w"])


def absolute(rng: random.Random, tree: Cluster) -> None:
    unit = rng.choice([2, 4, 8, 16])
    for queue, parts in (("prod", 3), ("dev", rng.choice([1, 2])), ("prod.etl", 2), ("prod.web", 1)):
        tree.conf[f"{CS}root.{queue}.capacity"] = f"[memory={1024 * unit * parts},vcores={unit * parts}]"
        del tree.conf[f"{CS}root.{queue}.maximum-capacity"]
        if rng.random() < 0.5:
            tree.conf[f"{CS}root.{queue}.maximum-capacity"] = f"[memory={4096 * unit},vcores={4 * unit}]"


def labels(rng: random.Random, tree: Cluster) -> None:
    for label in LABELS:
        tree.conf[f"{CS}root.accessible-node-labels.{label}.capacity"] = "100"
        for left, right in PAIRS:
            share = rng.choice([25, 50, 100])
            for queue, capacity in ((left, share), (right, 100 - share)):
                tree.conf[f"{CS}root.{queue}.accessible-node-labels.{label}.capacity"] = str(capacity)
    if tree.conf[f"{CS}root.dev.accessible-node-labels.x.capacity"] == "0":
        tree.conf[f"{CS}root.dev.accessible-node-labels"] = "y"
    if rng.random() < 0.3:
        tree.conf[f"{CS}root.prod.etl.default-node-label-expression"] = rng.choice(sorted(LABELS))


def mappings(rng: random.Random, tree: Cluster) -> None:
    weights(rng, tree)
    rules = ["u:alice:etl", "g:dev:dev", "u:carol:root.prod.web", "g:ops:web", "u:%user:%primary_group"]
    if rng.random() < 0.6:
        tree.conf[f"{CS}root.prod.auto-queue-creation-v2.enabled"] = "true"
        rules.append("u:%user:prod.%user")
        tree.queues += ["root.prod.new", "root.prod.deep.er"]
    tree.conf[CS + "queue-mappings"] = ",".join(rng.sample(rules, rng.randint(1, 3)))
    tree.conf[CS + "queue-mappings-override.enable"] = rng.choice(["false", "false", "true"])
    tree.conf |= GROUP_MAPPING
    tree.queues += ["default", "default", "default"]


def capacity_preemption(rng: random.Random, tree: Cluster) -> None:
    tree.conf["yarn.resourcemanager.scheduler.monitor.enable"] = "true"
    tree.conf[MONITOR + "max_wait_before_kill"] = rng.choice(["3000", "6000", "15000"])
    tree.conf[MONITOR + "total_preemption_per_round"] = rng.choice(["0.1", "0.3", "1"])
    tree.conf[MONITOR + "natural_termination_factor"] = rng.choice(["0.2", "1"])
    for queue in ("dev", "prod.etl", "prod.web"):
        tree.conf[f"{CS}root.{queue}.user-limit-factor"] = "10"
        if rng.random() < 0.1:
            tree.conf[f"{CS}root.{queue}.disable_preemption"] = "true"


def add_to_allocations(tree: Cluster, elements: str) -> None:
    tree.xml = (tree.xml or "").replace("</allocations>", elements + "</allocations>")


def gpus(rng: random.Random, tree: Cluster) -> None:
    tree.conf["yarn.resource-types"] = "gpu"
    xml = (tree.xml or "").replace("4096 mb, 4 vcores", f"memory-mb=4096, vcores=4, gpu={rng.choice([0, 1, 2])}")
    tree.xml = xml.replace("12288 mb, 12 vcores", f"memory-mb=12288, vcores=12, gpu={rng.choice([2, 4, 8])}")


def placement(rng: random.Random, tree: Cluster) -> None:
    first = [
        '<rule name="specified" create="false"/>',
        '<rule name="specified"/>',
        '<rule name="user" create="false"/>',
        '<rule name="primaryGroup" create="false"/>',
        '<rule name="secondaryGroupExistingQueue"/>',
    ]
    last = [
        '<rule name="reject"/>',
        '<rule name="user"/>',
        '<rule name="primaryGroup"/>',
        '<rule name="default" queue="root.prod.web"/>',
        '<rule name="nestedUserQueue"><rule name="primaryGroup"/></rule>',
    ]
    rules = [*rng.sample(first, rng.randint(0, 3)), rng.choice(last)]
    add_to_allocations(tree, f"<queuePlacementPolicy>{''.join(rules)}</queuePlacementPolicy>")
    tree.conf |= GROUP_MAPPING
    tree.queues += ["default", "default", "other", "root.prod"]


def fair_preemption(rng: random.Random, tree: Cluster) -> None:
    tree.conf["yarn.scheduler.fair.preemption"] = "true"
    tree.conf["yarn.scheduler.fair.waitTimeBeforeKill"] = rng.choice(["2000", "15000"])
    tree.conf["yarn.scheduler.fair.preemption.cluster-utilization-threshold"] = rng.choice(["0.5", "0.8"])
    settings = {
        "defaultFairSharePreemptionTimeout": rng.choice([1, 5]),
        "defaultFairSharePreemptionThreshold": rng.choice([0.5, 1]),
        "defaultMinSharePreemptionTimeout": rng.choice([1, 1000]),
    }
    add_to_allocations(tree, "".join(f"<{name}>{value}</{name}>" for name, value in settings.items()))


def spoil_or_extend(rng: random.Random, tree: Cluster, like: Cluster) -> None:
    """Makes a tree fit to follow `like` in a refresh, and sometimes one that must be refused."""
    roll = rng.random()
    if tree.xml:
        tree.conf = like.conf
        policy = (like.xml or "").split("</defaultQueueSchedulingPolicy>")[0]
        tree.xml = policy + tree.xml[tree.xml.index("</defaultQueueSchedulingPolicy>") :]
        if roll < 0.2:
            add_to_allocations(tree, '<queue name="bad"><weight>heavy</weight></queue>')
        elif roll < 0.5:
            add_to_allocations(tree, '<queue name="extra"><weight>2</weight></queue>')
            tree.queues.append("root.extra")
        return
    tree.conf = {key: value for key, value in tree.conf.items() if key.startswith(CS + "root.")}
    tree.conf |= {key: value for key, value in like.conf.items() if not key.startswith(CS + "root.")}
    if roll < 0.2:
        tree.conf[f"{CS}root.dev.capacity"] = "99"
    elif roll < 0.4:
        tree.conf[f"{CS}root.{rng.choice(['dev', 'prod.web'])}.state"] = "STOPPED"


FEATURES = {
    ("capacity", "weights"): weights,
    ("capacity", "absolute"): absolute,
    ("capacity", "labels"): labels,
    ("capacity", "mappings"): mappings,
    ("capacity", "preemption"): capacity_preemption,
    ("fair", "gpus"): gpus,
    ("fair", "placement"): placement,
    ("fair", "preemption"): fair_preemption,
}


def make_cluster(rng: random.Random, scheduler: str, feature: str, like: Cluster | None = None) -> Cluster:
    tree = Cluster(*cluster(rng, scheduler, nested=True))
    for key, value in tree.conf.items():
        # This ordering breaks ties by real time.
        if key.endswith("ordering-policy") and value == "fair" and feature in ("changes", "preemption"):
            tree.conf[key] = "fifo"
    if add := FEATURES.get((scheduler, feature)):
        add(rng, tree)
    if like:
        spoil_or_extend(rng, tree, like)
    return tree
