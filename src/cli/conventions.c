#include "cli/conventions.h"

#include "base/text.h"

#include <errno.h>

static const struct conventions of_perfglass = {
    .program_name = "perfglass",
    .stat_uses_stderr = false,
    .stat_has_perf_layout = false,
    .report_has_overview = true,
    .adds_flags_for_node = true,
};

static const struct conventions of_perf = {
    .program_name = "perf",
    .stat_uses_stderr = true,
    .stat_has_perf_layout = true,
    .report_has_overview = false,
    .adds_flags_for_node = false,
};

const struct conventions *conventions(void)
{
    return text_equal(program_invocation_short_name, of_perf.program_name) ? &of_perf : &of_perfglass;
}
