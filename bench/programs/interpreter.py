"""Ordinary work for CPython's standard library, for about the given number of seconds."""
import ast
import collections
import difflib
import inspect
import json
import pickle
import re
import sys
import time


def one_round(source: str) -> int:
    tree = ast.parse(source)
    words = collections.Counter(re.findall(r"\w+", ast.unparse(tree)))
    table = json.loads(json.dumps([{"word": word, "count": count} for word, count in words.items()], indent=1))
    table = sorted(pickle.loads(pickle.dumps(table)), key=lambda row: (-row["count"], row["word"]))
    lines = source.splitlines()[:300]
    return len(list(difflib.unified_diff(lines, sorted(lines)))) + len(compile(tree, "source", "exec").co_code)


def main() -> None:
    sources = [inspect.getsource(module) for module in (difflib, inspect, pickle, collections)]
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        sources.append(sources.pop(0))
        one_round(sources[0])


main()
