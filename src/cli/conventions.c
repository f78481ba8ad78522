#include "cli/conventions.h"

#include "base/text.h"
#include "live/session/sampling.h"

#include <errno.h>

static const struct conventions of_perfglass = {
    .program_name = "perfglass",
    .stat_uses_stderr = false,
    .stat_has_perf_layout = false,
    .stat_runs_without_counters = false,
    .report_has_overview = true,
    .report_has_perf_layout = false,
    .adds_flags_for_node = true,
    .record_frequency = DEFAULT_FREQUENCY,
    .record_adds_stacks = true,
    .record_has_perf_messages = false,
    .record_stamps_finished_files = false,
    .script_hides_offsets_of_unnamed = false,
    .perf_version = NULL,
};

static const struct conventions of_perf = {
    .program_name = "perf",
    .stat_uses_stderr = true,
    .stat_has_perf_layout = true,
    .stat_runs_without_counters = true,
    .report_has_overview = false,
    .report_has_perf_layout = true,
    .adds_flags_for_node = false,
    .record_frequency = 4000,
    .record_adds_stacks = false,
    .record_has_perf_messages = true,
    .record_stamps_finished_files = true,
    .script_hides_offsets_of_unnamed = true,
    .perf_version = "6.12",
};

const struct conventions *conventions(void)
{
    return text_equal(program_invocation_short_name, of_perf.program_name) ? &of_perf : &of_perfglass;
}
