#!/usr/bin/env python3
"""Joins a page's script or style sheet with the files that it imports, and writes the text as a C string.

Usage: embed.py ENTRY NAME HEADER DEPFILE

A page is one file, so its modules cannot load each other. Each is included once, after those that it imports, and the import statements are
dropped. The modules of a page therefore share one scope: their top-level names must differ, and an import cannot rename.
"""
import pathlib
import re
import sys

IMPORT = re.compile(r'^(?:import \{[^}]*\} from|@import) "([^"]+)";\n', re.MULTILINE)
DECLARATION = re.compile(r"^(?:export )?(?:function\*?|class|const|let) (\w+)", re.MULTILINE)


def join(path: pathlib.Path, included: list[pathlib.Path]) -> str:
    if path in included:
        return ""
    included.append(path)
    text = path.read_text(encoding="utf-8")
    return "".join(join((path.parent / name).resolve(), included) for name in IMPORT.findall(text)) + IMPORT.sub("", text)


def c_string(text: str) -> str:
    """A question mark is escaped because it could begin a trigraph."""
    def escape(byte: int) -> str:
        return chr(byte) if ord(" ") <= byte <= ord("~") and chr(byte) not in '"\\?' else f"\\{byte:03o}"
    return "\n".join('"' + "".join(map(escape, line)) + '"' for line in text.encode().splitlines(keepends=True))


def main(entry: str, name: str, header: str, depfile: str) -> None:
    included: list[pathlib.Path] = []
    text = join(pathlib.Path(entry).resolve(), included)
    declared = DECLARATION.findall(text)
    if repeated := sorted({each for each in declared if declared.count(each) > 1}):
        sys.exit(f"{entry}: more than one of its modules declares {', '.join(repeated)}")
    pathlib.Path(header).write_text(f"static const char {name}[] =\n{c_string(text)};\n")
    pathlib.Path(depfile).write_text(f"{header}: " + " ".join(str(path).replace(" ", "\\ ") for path in included) + "\n")


main(*sys.argv[1:])
