#!/usr/bin/env python3
"""Records what Hadoop answers, as cases whose every step carries its `expect`.

    record.py named [PATTERN] OUT_DIR           the named cases, or those that match a shell pattern
    record.py PROFILE FIRST_SEED COUNT OUT_DIR  random cases; PROFILE is `all` or a profile of README.md

A case is kept only if Hadoop survives it and answers the same on every replay. Its ids hold the start time,
so the replays weed out answers that rest on Java's hash order.
"""

import fnmatch
import json
import pathlib
import subprocess
import sys

import feature_cases
import named_features
import negotiation_cases
import random_cases
import reservation_cases
import untidy_cases
from steps import Case, Observation, Step

HADOOP = [str(pathlib.Path(__file__).with_name("hadoop")), "script"]
REPLAYS = 4
GENERATORS = {
    **dict.fromkeys(random_cases.PROFILES, random_cases.case),
    **dict.fromkeys(untidy_cases.PROFILES, untidy_cases.case),
    **dict.fromkeys(reservation_cases.PROFILES, reservation_cases.case),
    **dict.fromkeys(feature_cases.PROFILES, feature_cases.case),
    **dict.fromkeys(negotiation_cases.PROFILES, negotiation_cases.case),
}


class Recorder:
    """Calling it plays one step and returns the observation. Starts Hadoop when it is needed."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.process: subprocess.Popen[str] | None = None
        self.resource_types: str | None = None

    def __call__(self, op: str, **fields: object) -> Observation:
        step: Step = {"op": op, **{key: value for key, value in fields.items() if value not in (None, [], {})}}
        if op == "cluster":
            # Hadoop fixes some tables of resource types once per process.
            resource_types = step.get("conf", {}).get("yarn.resource-types")
            if resource_types != self.resource_types:
                self.close()
            self.resource_types = resource_types
        seen = self.exchange(step)
        self.steps.append({**step, "expect": seen})
        return seen

    def exchange(self, step: Step) -> Observation:
        if not self.process:
            self.process = subprocess.Popen(HADOOP, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdin and self.process.stdout
        print(json.dumps(step), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.close()
            raise EOFError(f"Hadoop crashed at {step}")
        seen: Observation = json.loads(answer)
        return seen

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.process = None

    def record(self, play: Case) -> list[Step]:
        self.steps = []
        play(self)
        return self.steps

    def first_difference(self, steps: list[Step]) -> str | None:
        """Plays the steps that were just recorded again."""
        for number, step in enumerate(steps, 1):
            seen = self.exchange({key: value for key, value in step.items() if key != "expect"})
            if seen != step["expect"]:
                return f"line {number} was {json.dumps(step)}, but a replay answered {json.dumps(seen)}"
        return None


def select(arguments: list[str]) -> dict[str, Case]:
    match arguments:
        case ["named"]:
            return named_features.CASES
        case ["named", pattern]:
            return {name: named_features.CASES[name] for name in fnmatch.filter(named_features.CASES, pattern)}
        case [profile, first, count] if (profile == "all" or profile in GENERATORS) and (first + count).isdecimal():
            seeds = range(int(first), int(first) + int(count))
            profiles = list(GENERATORS) if profile == "all" else [profile]
            return {f"{each}-{seed}": GENERATORS[each](each, seed) for each in profiles for seed in seeds}
    return {}


def main(arguments: list[str]) -> None:
    plays = select(arguments[:-1])
    if not plays:
        sys.exit(__doc__)
    out = pathlib.Path(arguments[-1])
    out.mkdir(parents=True, exist_ok=True)
    hadoop = Recorder()
    for name, play in plays.items():
        try:
            steps = hadoop.record(play)
            flaw = next(filter(None, (hadoop.first_difference(steps) for _ in range(REPLAYS))), None)
        except EOFError as crash:
            flaw = str(crash)
        if flaw:
            print(f"{name}: dropped, {flaw}", file=sys.stderr)
            continue
        lines = (json.dumps(step, separators=(",", ":")) + "\n" for step in steps)
        (out / f"{name}.jsonl").write_text("".join(lines))
    hadoop.close()


if __name__ == "__main__":
    main(sys.argv[1:])
