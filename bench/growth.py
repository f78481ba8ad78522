"""Time and memory as a recording grows, up to 10 GB."""
import array
import os
import pathlib
import struct

import recordings
import untuned
from harness import PERFGLASS, WORK, heading, race, row

SAMPLE, FIRST_TOOL_RECORD = 9, 64
IP, TID, ID, CPU, STREAM_ID, IDENTIFIER = (1 << bit for bit in (0, 1, 6, 7, 9, 16))
COMMANDS = ("report", "script", "flame -o flame.html")


def places_of_times(words: "array.array[int]", fields: int) -> list[int]:
    """The index of the word that holds each record's time."""
    in_sample = 1 + (fields & (IDENTIFIER | IP | TID)).bit_count()
    from_end = 1 + (fields & (ID | STREAM_ID | CPU | IDENTIFIER)).bit_count()
    places, at = [], 0
    while at < len(words):
        kind, end = words[at] & 0xffffffff, at + (words[at] >> 48) // 8
        if kind < FIRST_TOOL_RECORD:
            places.append(at + in_sample if kind == SAMPLE else end - from_end)
        at = end
    return [place for place in places if words[place]]


def repeat(original: pathlib.Path, path: pathlib.Path, copies: int) -> None:
    """Repeats a recording's records, as if several copies of its processes had run at the same time."""
    contents = original.read_bytes()
    attributes, _, start, size = struct.unpack_from("4Q", contents, 24)
    head, tail = bytearray(contents[:start]), bytearray(contents[start + size:])
    words = array.array("Q", contents[start:start + size])
    places = places_of_times(words, struct.unpack_from("Q", contents, attributes + 24)[0])
    times = [words[place] for place in places]
    first, length = min(times), max(times) - min(times) + 1
    struct.pack_into("Q", head, 48, size * copies)
    for section in range(int.from_bytes(contents[72:104], "little").bit_count()):
        struct.pack_into("Q", tail, 16 * section, struct.unpack_from("Q", tail, 16 * section)[0] + size * (copies - 1))
    with path.open("wb") as file:
        file.write(head)
        for copy in range(copies):
            for place, time in zip(places, times):
                words[place] = first + (time - first + copy * length) // copies
            words.tofile(file)
        file.write(tail)
        # Flush the file now, so that its write-back does not slow down the commands that are timed.
        file.flush()
        os.fsync(file.fileno())


def growth() -> None:
    heading("Growth: the time's factor, and peak MB before and after", "Recording", "Copies", "GB", *COMMANDS)
    grown = WORK / "grown.data"
    for original, copies in ((recordings.flat(), 10), (untuned.go(), 10), (untuned.java(), 10), (untuned.threads(), 10),
                             (untuned.postgres(), 10), (untuned.postgres(), 10**10 // untuned.postgres().stat().st_size + 1)):
        repeat(original, grown, copies)
        pairs = (race([[PERFGLASS, *command.split(), "-i", path] for path in (original, grown)]) for command in COMMANDS)
        row(original.stem, copies, f"{grown.stat().st_size / 1e9:.1f}",
            *(f"{large.seconds / usual.seconds:.1f}x; {usual.megabytes:.0f}, {large.megabytes:.0f}" for usual, large in pairs))
        grown.unlink()
