"""scripts/check-layers must be able to fail. Each case is a small source tree that breaks one rule."""
import pytest

from support import ROOT, run

HEADERS = {
    "format/sample.h": "ALWAYS_INLINE bool sample_parse(const struct record *record)\n{\n}\nsize_t sample_branch_count(void);\n",
    "model/recording.h": '#include "format/sample.h"\nvoid resolver_walk(void);\nvoid namer_function(void);\n',
    "analysis/profile.h": '#include "model/recording.h"\n',
}


def check(tmp_path, path, text, status):
    for name, contents in {**HEADERS, path: text}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(contents)
    return run(ROOT / "scripts/check-layers", tmp_path, status=status).stdout


@pytest.mark.parametrize("layer, line, complaint", [
    ("view", '#include "format/sample.h"', "may not include format/sample.h"),
    ("view", "    sample_parse(record);", "may not call sample_parse"),
    ("analysis", "    if (!sample_parse(record))", "may not call sample_parse"),
    ("view", "    resolver_walk();", "may not call resolver_walk"),
    ("analysis", "    time = load_u64(at + 16, false);", "may not call load_u64"),
    ("model", '    file_read("/proc/kallsyms");', "may not read /proc or /sys"),
])
def test_a_breach_is_named_with_its_line(tmp_path, layer, line, complaint):
    text = f'#include "model/recording.h"\n{line}\n'
    (said,) = check(tmp_path, f"{layer}/a.c", text, status=1).splitlines()
    assert said.startswith(f"src/{layer}/a.c:2: {layer} {complaint}")


def test_a_view_may_read_values_and_look_up_names(tmp_path):
    text = '#include "analysis/profile.h"\n    sample_branch_count();\n    namer_function();\n'
    assert check(tmp_path, "view/a.c", text, status=0) == ""
