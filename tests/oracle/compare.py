#!/usr/bin/env python3
"""Plays recorded cases to a command that reads steps and prints observations, as `hadoop script` does.

    compare.py 'COMMAND' CASE_OR_FOLDER...

Prints the first difference in each case, then a count. Exits 0 only if there are cases and all match.
"""

import json
import pathlib
import shlex
import subprocess
import sys


def first_difference(command: list[str], path: pathlib.Path) -> str | None:
    steps = [json.loads(line) for line in path.read_text().splitlines()]
    expected = [step.pop("expect") for step in steps]
    script = "".join(json.dumps(step) + "\n" for step in steps)
    try:
        run = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        return "no answer in 60 s"
    answers = run.stdout.splitlines()
    for number, (step, wanted, answer) in enumerate(zip(steps, expected, answers, strict=False), 1):
        try:
            got = json.loads(answer)
        except json.JSONDecodeError:
            got = answer
        if got != wanted:
            return f"line {number}: {json.dumps(step)}\n  expected {json.dumps(wanted)}\n  got      {answer}"
    if len(answers) != len(steps) or run.returncode:
        return f"{len(answers)} answers to {len(steps)} steps, exit status {run.returncode}: {run.stderr[-300:]}"
    return None


def main(command: str, *places: str) -> int:
    paths = [
        path
        for place in map(pathlib.Path, places)
        for path in (sorted(place.glob("*.jsonl")) if place.is_dir() else [place])
    ]
    matched = 0
    for path in paths:
        if difference := first_difference(shlex.split(command), path):
            print(f"{path.stem}: {difference}")
        else:
            matched += 1
    print(f"{matched} of {len(paths)} cases match Hadoop")
    return 0 if paths and matched == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
