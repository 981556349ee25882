#!/usr/bin/env python3
"""Fails if the features of `service`, or the modules of `cli`, import each other in a cycle.

It compares sibling modules at every depth of `cli`, and the top-level modules of `service`. An import through a
re-export in the crate's root counts as an import of the module that defines the item.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

CRATES = Path(__file__).parent.parent / "crates"
Module = tuple[str, ...]


def paths_in(source: str) -> list[Module]:
    """Every path in a Rust file that has a `::`, with `a::{b, c}` expanded."""
    source = re.sub(r"//.*", "", source.split("#[cfg(test)]\nmod tests")[0])
    while group := re.search(r"((?:\w+::)+)\{([^{}]*)\}", source):
        members = [group[1] + member.strip() for member in group[2].split(",") if member.strip()]
        source = source[: group.start()] + ", ".join(members) + source[group.end() :]
    return [tuple(path.split("::")) for path in re.findall(r"\w+(?:::\w+)+", source)]


def cycle_in(folder: Path, depth: int) -> list[str]:
    """One cycle among sibling modules down to `depth`; empty if there is none."""
    files = {file: file.relative_to(folder).with_suffix("").parts for file in folder.rglob("*.rs")}
    modules = {file: parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts for file, parts in files.items()}
    known = set(modules.values())
    root = next(file for file, module in modules.items() if not module)
    exported = {path[-1]: path for path in paths_in(root.read_text()) if path[:1] in known}
    imports: defaultdict[str, set[str]] = defaultdict(set)
    for file, module in modules.items():
        for path in paths_in(file.read_text()):
            if path[0] == "crate":
                target = path[1:] if path[1:2] in known else exported.get(path[1], ())
            elif path[0] == "super":
                target = module[: -path.count("super")] + path[path.count("super") :]
            else:
                continue
            shared = next((n for n, (a, b) in enumerate(zip(module, target, strict=False)) if a != b), depth)
            if shared < depth and target[: shared + 1] in known:
                imports["::".join(module[: shared + 1])].add("::".join(target[: shared + 1]))
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


if __name__ == "__main__":
    cycles = {crate: cycle_in(CRATES / crate / "src", depth) for crate, depth in [("service", 1), ("cli", 9)]}
    found = [f"{crate} has an import cycle: {' -> '.join(cycle)}" for crate, cycle in cycles.items() if cycle]
    sys.exit("\n".join(found) or None)
