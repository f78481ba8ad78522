"""What the tests of the profile and diff pages share: a recording with a bit of everything, and readers of the page."""
import random

import perf_data
from perf_data import IN_USER
from schedule_data import PID, Schedule

NASTY = "</script><img src=x onerror=alert(1)>&\"'<!--"
LIBRARY, LIBRARY_CODE = "libzip.so", 0x7000000
INFLATE, CRC = f"{LIBRARY}+0x100", f"{LIBRARY}+0x200"
WORKER, RENAMED = PID + 1, PID + 2
# Each thread's stacks. The process is named "app", as one function is.
MIX = {PID: ["main;parse;scan", "main;parse", "main;emit;scan", f"main;emit;{NASTY}", "main;app", "main;reparse;operator[]",
             "main;walk;walk;visit", "main;walk;visit;walk;walk;scan", "main;walk"],
       WORKER: [f"start;unzip;{INFLATE};{CRC}", f"start;unzip;{INFLATE}", f"start;unzip;{INFLATE};{CRC};callback;scan", "start;parse;scan"],
       RENAMED: ["start;emit", "start;emit;scan"]}


class WithLibrary(Schedule):
    """Frames such as INFLATE are in a file that does not exist, so they are named by their offsets."""

    def __init__(self, *events):
        super().__init__(*events, switch_records=False, raw=False)
        self.mmap(PID, f"/absent/{LIBRARY}", LIBRARY_CODE, 0x1000)

    def chain(self, stack):
        names = stack.split(";")[::-1]
        # A caller's address is that of the instruction after the call.
        return [IN_USER, *(LIBRARY_CODE + int(name.split("+")[1], 16) + (depth > 0) if name.startswith(LIBRARY)
                           else Schedule.chain(self, name)[1] for depth, name in enumerate(names))]


def write_mix(path="perf.data"):
    """One second of three threads, whose stacks are in random order. One of them renames itself halfway."""
    recording, choices = WithLibrary("cpu-clock", "page-faults"), random.Random(1)
    recording.name(WORKER, "worker")
    recording.name(RENAMED, "pool")
    for millisecond in range(1000):
        for tid, stacks in MIX.items():
            if tid == PID or choices.random() < 0.4:
                recording.event("cpu-clock", tid, 1000 * millisecond + tid, choices.choice(stacks))
        if millisecond % 10 == 0:
            recording.event("page-faults", PID, 1000 * millisecond, choices.choice(MIX[PID][:3]))
        if millisecond == 500:
            recording.side_band(perf_data.COMM, recording.pack("ii", PID, RENAMED) + perf_data.padded("writer"), RENAMED, 500_500)
    return recording.write(path)


def table_of(tab, selector):
    """All the rows of a table, each as a dictionary by the columns' titles. Abbreviated names are given whole."""
    tab.show_all_rows()
    titles, *rows = tab.each(f"{selector} tr", "(row) => [...row.cells].map((cell) => cell.firstChild?.title || cell.textContent)")
    return [dict(zip(titles, row)) for row in rows]


def boxes_of(tab, plot="#flame"):
    """The named boxes of a flame graph or chart, from the top row down and from left to right."""
    return tab.each(f"{plot} .frame", """(box) => ({name: box.textContent, row: box.offsetTop / 18, left: box.offsetLeft,
        share: box.offsetWidth / box.offsetParent.clientWidth, hue: +box.style.getPropertyValue("--hue"),
        isGrey: box.style.getPropertyValue("--saturation") === "0%"})""")


def box_named(name):
    """The selector of the first box with this name."""
    return f'.frame:text-is("{name}") >> nth=0'


def choose(tab, name):
    tab.click(f'#functions tbody tr:has(span:text-is("{name}"))')


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
