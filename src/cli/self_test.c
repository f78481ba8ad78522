#include "cli/self_test.h"

#include "analysis/sharing/sharing.h"
#include "base/input.h"
#include "base/text.h"
#include "binary/code.h"
#include "cli/c2c_recording.h"
#include "cli/inputs/profile_input.h"
#include "cli/sampling_options.h"
#include "kernel/events/refusal.h"
#include "kernel/events/sample_rate.h"
#include "kernel/proc.h"
#include "live/count/counting.h"
#include "live/doctor/known_answers.h"

#include <errno.h>
#include <unistd.h>

/* With 2,000 samples, the standard error of a share is at most 1.1 points. */
#define SHARE_TOLERANCE_POINTS 3.0
/* Half of the split runs on each of two CPUs. On a hybrid machine, each has a PMU of its own. */
#define FEWEST_SAMPLES_ON_CPU_PERCENT 20.0
/* Throttling or a busy host can cost samples. A larger shortfall than this must show in the health notes. */
#define FEWEST_SAMPLES_PERCENT 75.0
#define FEWEST_WHOLE_STACKS_PERCENT 99.0
/* Start-up is subtracted, but it varies a little. A multiplexed count is only an estimate. */
#define COUNT_TOLERANCE_PERCENT 2.0
#define MULTIPLEXED_TOLERANCE_PERCENT 10.0
/* Hardware samples can catch the first access to a padded line, which comes from another CPU's cache. */
#define MOST_PADDED_WEIGHT_PERCENT 2.0

#define CPU_SPLIT "CPU split"
#define CALL_STACKS "call stacks"
#define FALSE_SHARING "false sharing"
#define PADDED_TWIN "padded twin"

struct self_test {
    test_results *results;
    /* Holds the current recording. It has no name, so it disappears however we exit. */
    struct destination file;
    char *path; /* The path under /proc/self/fd by which we can open that file. */
};

static void close_file(struct self_test *test)
{
    destination_close(&test->file);
    free(test->path);
    *test = (struct self_test){.results = test->results};
}

static bool open_new_file(struct self_test *test, struct error *error)
{
    close_file(test);
    AUTO_FREE char *name = text_format("%s/perfglass-%d.data", temporary_directory(), getpid());
    if (!destination_open(&test->file, name, DESTINATION_RECORDING, error))
        return false;
    test->path = proc_descriptor_path(test->file.descriptor);
    return test->file.is_file || FAIL(error, "cannot create %s: it exists, and is not a regular file", name);
}

static void add_result(struct self_test *test, const char *name, enum test_outcome outcome, char *detail)
{
    vector_push(test->results, (struct test_result){.name = name, .outcome = outcome, .detail = detail});
}

static void add_verdict(struct self_test *test, const char *name, bool passed, char *detail)
{
    add_result(test, name, passed ? TEST_PASSED : TEST_FAILED, detail);
}

static void skip(struct self_test *test, const char *name, const char *reason)
{
    add_result(test, name, TEST_SKIPPED, text_copy(reason));
}

#define WORKLOAD_COMMAND(workload)                                                                           \
    ((char *[]){"/proc/self/exe", "doctor", "--workload", (char *)known_workload_names[workload], NULL})

static bool check_status(int status, struct error *error)
{
    return !status || status == KNOWN_STATUS_NOT_CONCURRENT ||
           FAIL(error, "the workload ended with status %d", status);
}

static bool record_split(struct self_test *test, struct profile *profile, struct error *error)
{
    if (!open_new_file(test, error))
        return false;
    struct recorder_options recorder = {.output = test->path, .sampling.sample_cpu = true};
    struct input_settings input = {0};
    struct selection_settings selection = {0};
    int status = 0;
    recorder_set_defaults(&recorder, true);
    recorder.on_remark = NULL;
    vector_push(&input.paths, test->path);
    bool loaded = recorder_run(&recorder, WORKLOAD_COMMAND(WORKLOAD_CPU_SPLIT), &status, error) &&
                  check_status(status, error) &&
                  input_load_profile(&input, &selection, (struct profile_options){.context_fields = BY_CPU},
                                     SAME_NAME, profile, error);
    vector_free(&input.paths);
    selection_release(&selection);
    sampling_options_free(&recorder.sampling);
    return loaded;
}

struct split {
    const char *event;
    struct weight parts[KNOWN_SPLIT_PARTS], total;
    struct cpu_pair cpus;
    uint64_t samples_on_first_cpu;
    bool has_health_notes;
    uint64_t whole_stacks; /* The samples whose stack reaches the function that calls the parts. */
};

static bool stack_has(const struct profile *profile, uint32_t node, const char *function)
{
    for (; !profile_is_top(profile, node); node = profile->tree.nodes.items[node].parent)
        if (text_equal(profile_frame_of(profile, node)->name, function))
            return true;
    return false;
}

/* Like report, this takes the first event that has samples for the whole profile. */
static struct split measure_split(const struct profile *profile)
{
    uint32_t event = profile_first_used_event(profile);
    struct split split = {.event = profile->events.count ? profile->events.items[event].name
                                                         : "the default event"};
    split.cpus = known_workload_cpus();
    split.has_health_notes = profile->health.notes.count;
    for (uint32_t node = 1; node < profile->tree.nodes.count; node++) {
        uint32_t top = node;
        while (!profile_is_top(profile, top))
            top = profile->tree.nodes.items[top].parent;
        if (top == node || profile_context_of(profile, top)->event != event)
            continue;
        for (size_t i = 0; i < KNOWN_SPLIT_PARTS; i++) {
            if (!text_equal(profile_frame_of(profile, node)->name, known_split[i].function))
                continue;
            weight_add(&split.parts[i], profile->totals[node]);
            weight_add(&split.total, profile->totals[node]);
            if (profile_context_of(profile, top)->cpu == split.cpus.first)
                split.samples_on_first_cpu += profile->totals[node].samples;
            if (stack_has(profile, node, KNOWN_SPLIT_CALLER))
                split.whole_stacks += profile->totals[node].samples;
        }
    }
    return split;
}

/* What is wrong with the number of samples, or NULL. */
static const char *find_sampling_fault(const struct split *split, uint64_t expected)
{
    double samples = (double)split->total.samples;
    double on_first = percent_of((double)split->samples_on_first_cpu, samples);
    if (split->cpus.first != split->cpus.second &&
        MIN(on_first, 100 - on_first) < FEWEST_SAMPLES_ON_CPU_PERCENT)
        return "one of the two CPUs has too few samples";
    if (percent_of(samples, (double)expected) < FEWEST_SAMPLES_PERCENT && !split->has_health_notes)
        return "samples are missing, and the health account does not say so";
    return NULL;
}

static void judge_split(struct self_test *test, const struct split *split)
{
    uint64_t expected = KNOWN_SPLIT_TIME * (uint64_t)MIN(DEFAULT_FREQUENCY, sample_rate_limit()) / SECOND;
    const char *fault = find_sampling_fault(split, expected);
    AUTO_OUTPUT struct output measured = {0}, known = {0};
    for (size_t i = 0; i < KNOWN_SPLIT_PARTS; i++) {
        double share = percent_of((double)split->parts[i].period, (double)split->total.period);
        if (!fault && fabs(share - known_split[i].percent) > SHARE_TOLERANCE_POINTS)
            fault = "a share is wrong";
        output_format(&measured, "%s%.1f", i ? "/" : "", share);
        output_format(&known, "%s%u", i ? "/" : "", known_split[i].percent);
    }
    add_verdict(test, CPU_SPLIT, !fault,
                text_format("%s%s%s%% in %s samples of %s; expected %s%% in %s", fault ?: "",
                            fault ? ": " : "", output_string(&measured), GROUPED(split->total.samples),
                            split->event, output_string(&known), GROUPED(expected)));
    double whole = percent_of((double)split->whole_stacks, (double)split->total.samples);
    add_verdict(test, CALL_STACKS, whole >= FEWEST_WHOLE_STACKS_PERCENT,
                text_format("%.1f%% reach the known caller; expected at least %.0f%%", whole,
                            FEWEST_WHOLE_STACKS_PERCENT));
}

static void test_cpu_split(struct self_test *test)
{
    struct error error = {0};
    CLEANUP(profile_free) struct profile profile = {0};
    if (!events_check_allowed(&error)) {
        skip(test, CPU_SPLIT, error.message);
        skip(test, CALL_STACKS, error.message);
    } else if (!record_split(test, &profile, &error)) {
        add_verdict(test, CPU_SPLIT, false, text_copy(error.message));
        skip(test, CALL_STACKS, "there is no recording to check");
    } else {
        struct split split = measure_split(&profile);
        judge_split(test, &split);
    }
}

/* What c2c reported about KNOWN_VARIABLE. */
struct contention {
    bool was_concurrent; /* The workload saw its two threads run at the same time. */
    bool is_right;       /* The worst cache line is false sharing between the two members. */
    double weight;       /* The sum over all cache lines of the variable. */
    const char *source;
    uint64_t samples;
};

static bool is_known_member(const struct line_member *member)
{
    return member->name && strstr(member->name, KNOWN_VARIABLE);
}

static bool is_known_false_sharing(const struct shared_line *line)
{
    const struct line_member *members = line->members.items;
    if (line->kind != SHARING_FALSE || line->members.count != 2)
        return false;
    return is_known_member(&members[0]) && is_known_member(&members[1]) && members[0].offset == 0 &&
           members[1].offset == KNOWN_MEMBER_DISTANCE;
}

static bool measure_contention(struct self_test *test, enum known_workload workload, struct contention *found,
                               struct error *error)
{
    if (!open_new_file(test, error))
        return false;
    struct c2c_record_settings settings = {.recorder.output = test->path, .quiet = true};
    int status = 0;
    bool recorded = c2c_make_recording(&settings, WORKLOAD_COMMAND(workload), &status, error) &&
                    check_status(status, error);
    sampling_options_free(&settings.recorder.sampling);
    CLEANUP(recording_release)
    struct recording *recording =
        recorded ? input_open_recording(&(struct input_settings){0}, test->path, error) : NULL;
    if (!recording)
        return false;
    CLEANUP(sharing_free) struct sharing sharing;
    if (!sharing_analyse(&sharing, recording, &(struct sharing_options){.most_lines = SIZE_MAX}, error))
        return false;
    if (sharing.lacks_evidence && sharing.is_hardware)
        return FAIL(error, "%s", *vector_last(&sharing.health.notes));
    *found = (struct contention){
        .was_concurrent = status != KNOWN_STATUS_NOT_CONCURRENT,
        .is_right = sharing.line_count && is_known_false_sharing(&sharing.lines.items[0]),
        .source = sharing.is_hardware ? "hardware" : "timer",
        .samples = sharing.totals.of[COUNT_RECORDS],
    };
    vector_each(line, &sharing.lines)
        if (!line->is_potential && line->members.count && is_known_member(&line->members.items[0]))
            found->weight += line->weight;
    return true;
}

static bool can_test_sharing(struct error *error)
{
    struct cpu_pair cpus = known_workload_cpus();
    if (!events_check_allowed(error))
        return false;
    if (cpus.first == cpus.second)
        return FAIL(error, "this process may use only one CPU");
    if (!memory_events_work(error))
        return code_can_decode(OWN_ELF_MACHINE) ||
               FAIL(error, "%s, and this build cannot decode timer samples", error->message);
    return !cpus.share_core || FAIL(error, "all CPUs of this process share one core, and so its cache");
}

/* Returns whether the test passed. */
static bool test_false_sharing(struct self_test *test, struct contention *found)
{
    struct error error = {0};
    if (!can_test_sharing(&error)) {
        skip(test, FALSE_SHARING, error.message);
    } else if (!measure_contention(test, WORKLOAD_FALSE_SHARING, found, &error)) {
        add_verdict(test, FALSE_SHARING, false, text_copy(error.message));
    } else if (!found->is_right && !found->was_concurrent) {
        skip(test, FALSE_SHARING, "the machine is too busy to run two threads at the same time");
    } else {
        const char *finding = "the line was not found";
        if (found->is_right)
            finding = "the line and both members were found";
        else if (found->weight > 0)
            finding = "the line was found, but its rank, kind or members are wrong";
        add_verdict(test, FALSE_SHARING, found->is_right,
                    text_format("%s in %s %s samples", finding, GROUPED(found->samples), found->source));
    }
    return found->is_right;
}

static void test_sharing(struct self_test *test)
{
    struct contention shared = {0}, padded = {0};
    struct error error = {0};
    if (!test_false_sharing(test, &shared) || signals_interrupted()) {
        skip(test, PADDED_TWIN, "it proves nothing unless the false sharing was found");
    } else if (!measure_contention(test, WORKLOAD_PADDED, &padded, &error)) {
        add_verdict(test, PADDED_TWIN, false, text_copy(error.message));
    } else {
        bool is_clean = percent_of(padded.weight, shared.weight) <= MOST_PADDED_WEIGHT_PERCENT;
        if (is_clean && !padded.was_concurrent)
            skip(test, PADDED_TWIN, "the machine is too busy to run two threads at the same time");
        else
            add_verdict(
                test, PADDED_TWIN, is_clean,
                text_format("%s in %s %s samples",
                            is_clean ? "no contention was reported" : "contention was wrongly reported",
                            GROUPED(padded.samples), padded.source));
    }
}

struct event_total {
    double value;
    bool has_run, is_multiplexed;
};

static bool count_event(const char *event, enum known_workload workload, struct event_total *total,
                        struct error *error)
{
    struct counting_options options = {0};
    struct counting_result result = {0};
    bool counted = event_specs_parse(event, &options.events, error) &&
                   counting_run(&options, WORKLOAD_COMMAND(workload), &result, error) &&
                   check_status(result.status, error);
    struct count_row row;
    for (size_t position = 0; counts_next_row(&result.totals, &position, &row);) {
        total->value += row.count->value.mean;
        total->has_run |= row.count->state == COUNTED;
        total->is_multiplexed |= row.count->running < row.count->enabled;
    }
    counts_free(&result.totals);
    event_specs_free(&options.events);
    return counted;
}

static void test_counter(struct self_test *test, const char *name, const char *event, uint64_t expected)
{
    struct error error = {0};
    struct event_total idle = {0}, busy = {0};
    if (!event_is_available(event, false, false)) {
        bool is_absent = errno == ENOENT;
        if (events_check_allowed(&error) && is_absent)
            error_set(&error, "this machine has no PMU that counts them");
        else
            event_check_available(event, false, &error);
        skip(test, name, error.message);
    } else if (!count_event(event, WORKLOAD_IDLE, &idle, &error) ||
               !count_event(event, WORKLOAD_COUNTS, &busy, &error)) {
        add_verdict(test, name, false, text_copy(error.message));
    } else if (!busy.has_run) {
        skip(test, name, "other programs hold all counters");
    } else {
        double value = MAX(busy.value - idle.value, 0);
        double tolerance = busy.is_multiplexed ? MULTIPLEXED_TOLERANCE_PERCENT : COUNT_TOLERANCE_PERCENT;
        add_verdict(test, name, fabs(percent_of(value, (double)expected) - 100) <= tolerance,
                    text_format("counted %s%s; expected %s within %.0f%%", GROUPED((uint64_t)value),
                                busy.is_multiplexed ? ", multiplexed" : "", GROUPED(expected), tolerance));
    }
}

static void test_page_faults(struct self_test *test)
{
    test_counter(test, "page faults", "page-faults:u", KNOWN_PAGE_FAULTS);
}

static void test_instructions(struct self_test *test)
{
    test_counter(test, "instructions", "instructions:u",
                 (uint64_t)KNOWN_LOOP_TURNS * KNOWN_INSTRUCTIONS_PER_TURN);
}

static void test_branches(struct self_test *test)
{
    test_counter(test, "branches", "branches:u", KNOWN_LOOP_TURNS);
}

bool self_test_run(test_results *results, struct error *error)
{
    static void (*const tests[])(struct self_test *) = {test_cpu_split, test_sharing, test_page_faults,
                                                        test_instructions, test_branches};
    /* Looking up kernel symbols would leave a cache file behind. No directory can be made below /dev/null. */
    setenv("XDG_CACHE_HOME", "/dev/null", true);
    CLEANUP(close_file) struct self_test test = {.results = results};
    if (!open_new_file(&test, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(tests) && !signals_interrupted(); i++)
        tests[i](&test);
    return !signals_interrupted() || FAIL(error, "the test was interrupted");
}

void test_results_free(test_results *results)
{
    vector_each(result, results)
        free(result->detail);
    vector_free(results);
}
