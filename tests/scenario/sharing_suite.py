"""The programs of tests/programs/sharing, each of which says in its heading what c2c should find."""
import dataclasses
import pathlib
import re
import subprocess
from typing import Any

DIRECTORY = pathlib.Path(__file__).resolve().parents[1] / "programs" / "sharing"


@dataclasses.dataclass(frozen=True)
class Case:
    source: pathlib.Path
    sharing: str  # "" if nothing should be found
    members: frozenset[str]

    def build(self, compiler: str, output: pathlib.Path, *flags: str) -> pathlib.Path:
        if self.source.suffix == ".cc":
            compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
            flags = ("-std=gnu++17", *flags)
        subprocess.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags, str(self.source), "-o", str(output)], check=True)
        return output

    def is_met_by(self, result: dict[str, Any], threads: int = 2) -> bool:
        """With more than two threads, several share each member, so "mixed" is accepted where "false" is expected."""
        if not self.sharing or not result["lines"]:
            return not self.sharing and not result["lines"]
        first = result["lines"][0]
        kinds = [self.sharing, "mixed"] if threads > 2 and self.sharing == "false" else [self.sharing]
        return first["sharing"] in kinds and {re.sub(r"\[\d+\]", "[]", name) for name in first["members"]} == self.members


def read_case(source: pathlib.Path) -> Case:
    sharing, _, members = re.findall(r"Expect (.*)", source.read_text())[0].partition(":")
    return Case(source, sharing if members else "", frozenset(members.split()))


CASES = {source.stem: read_case(source) for source in sorted(DIRECTORY.iterdir()) if source.suffix in (".c", ".cc")}
