/*
 * All libFuzzer targets; $FUZZ_TARGET chooses one. A target has several uses, which are ways to read a file.
 * An input's last byte chooses the use, and the rest is the file. Most uses are whole commands, so that
 * whatever a parser lets through reaches the analyses and views too. It runs in a directory that seeds.py has
 * filled.
 */
#include "direct.h"

#include "base/file.h"
#include "base/text.h"
#include "format/appendix.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <unistd.h>

int perfglass_main(int count, char **arguments);
#define main perfglass_main
#include "cli/main.c" // NOLINT(bugprone-suspicious-include)

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

struct use {
    const char *target;
    const char *command;
    const char *path;      /* where the input goes, if not to "input" */
    const char *recording; /* the input is this recording's appendix, unpacked */
    void (*call)(struct bytes input);
};

#define READ " --symfs . -i input"
#define JIT " --symfs . -i jit.data"
#define PROGRAM " --symfs . -i program.data"
#define EVERY_RECORD                                                                                         \
    " --show-task-events --show-mmap-events --show-switch-events --show-lost-events --show-namespace-events" \
    " --show-cgroup-events --show-bpf-events --show-text-poke-events"

static const struct use uses[] = {
    {"perf_data", "report --header" READ},
    {"perf_data", "report --json --no-children -s comm,pid,tid,cpu,dso,sym,srcline" READ},
    {"perf_data", "report -b" READ},
    {"perf_data", "report -D" READ},
    {"perf_data", "report --stats" READ},
    {"perf_data", "script" EVERY_RECORD READ},
    {"perf_data", "script --json --time 10%-90%" READ},
    {"perf_data", "export --format html -o -" READ},
    {"perf_data", "export --format chrome -o -" READ},
    {"perf_data", "export --format jsonl -o -" READ},
    {"perf_data", "annotate" READ},
    {"perf_data", "c2c report --full --types" READ},
    {"perf_data", "c2c report --json" READ},
    {"trace_dat", "graph report --abstime --proc" READ},
    {"trace_dat", "graph report --histogram vfs_read" READ},
    {"trace_dat", "graph report --summary --no-irqs" READ},
    {"trace_dat", "graph report --slowest vfs_read" READ},
    {"trace_dat", "graph report --html -" READ},
    {"trace_dat", "export --format folded -o -" READ},
    {"ftrace_text", "graph report" READ},
    {"ftrace_text", "graph report --json" READ},
    {"ftrace_text", "graph report --slowest vfs_read" READ},
    {"ftrace_text", "graph report --html -" READ},
    {"ftrace_text", "graph report --function kmalloc --depth 2 --min-duration 1us" READ},
    {"ftrace_text", "export --format svg -o -" READ},
    {"ftrace_text", "jitter --gaps" READ},
    {"ftrace_text", "jitter --json" READ},
    {"jitdump", "report" JIT, "jit-77.dump"},
    {"jitdump", "script" JIT, "jit-77.dump"},
    {"perf_map", "report" JIT, "tmp/perf-77.map"},
    {"perf_map", "script --json" JIT, "tmp/perf-77.map"},
    {"perf_map", "report --kallsyms input" JIT},
    {"folded", "export --format folded -o -" READ},
    {"folded", "export --format svg -o -" READ},
    {"folded", "export --format pprof -o -" READ},
    {"folded", "export --format speedscope -o -" READ},
    {"folded", "export --format html -o -" READ},
    {"folded", "diff before.folded input"},
    {"tracepoint_format", .call = use_tracepoint_format},
    {"event_syntax", .call = use_event_syntax},
    {"intel_pt", "script --itrace=bcrew" READ},
    {"intel_pt", "script --itrace=i7ige --vmlinux vmlinux" READ},
    {"intel_pt", "report --vmlinux vmlinux" READ},
    {"intel_pt", "graph report" READ},
    {"intel_pt", "graph report --json" READ},
    {"intel_pt", "jitter" READ},
    {"intel_pt", "script --binary vmlinux --tsc-mhz 2000" READ},
    {"own_sections", "report" READ, .recording = "timer.data"},
    {"own_sections", "script" READ, .recording = "timer.data"},
    {"own_sections", "report --json" READ, .recording = "jit.data"},
    {"own_sections", "c2c report --full --types" READ, .recording = "timer.data"},
    {"own_sections", "c2c report --json" READ, .recording = "timer.data"},
    {"own_sections", "report" READ},
    {"own_sections", "jitter --gaps" READ},
    {"own_sections", "jitter --json" READ},
    {"own_sections", "jitter --html page" READ},
    {"elf_dwarf", "report -s sym,srcline" PROGRAM, "program"},
    {"elf_dwarf", "script" PROGRAM, "program"},
    {"elf_dwarf", "annotate" PROGRAM, "program"},
    {"elf_dwarf", "c2c report --full --types --symfs . -i memory.data", "program"},
    {"elf_dwarf", .call = use_names},
    {"elf_dwarf", .call = use_types},
};

static const struct use *chosen;
static size_t chosen_count;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const char *target = getenv("FUZZ_TARGET") ?: "";
    for (const struct use *use = uses; use < uses + COUNT_OF(uses); use++)
        if (text_equal(use->target, target) && !chosen_count++)
            chosen = use;
    if (!chosen) {
        fprintf(stderr, "FUZZ_TARGET names no target\n");
        exit(EXIT_USAGE);
    }
    return 0;
}

static void write_input(const struct use *use, const char *path, struct bytes input)
{
    AUTO_OUTPUT struct output whole = {0};
    if (use->recording) {
        if (!file_read(use->recording, &whole))
            abort();
        appendix_write(&whole, input);
        input = output_contents(&whole);
    }
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || !write_all(file, input.data, input.size))
        abort();
}

static void run_words(const char *command)
{
    AUTO_FREE char *line = text_format("perfglass %s", command);
    char *words[32] = {0}, *rest = line;
    int count = 0;
    while (rest)
        words[count++] = strsep(&rest, " ");
    int status = perfglass_main(count, words);
    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "status %d: %s\n", status, command);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    const struct use *use = &chosen[data[size - 1] % chosen_count];
    struct bytes input = {data, size - 1};
    if (use->call) {
        use->call(input);
        return 0;
    }
    const char *path = use->path ?: "input";
    write_input(use, path, input);
    run_words(use->command);
    unlink(path);
    return 0;
}

/* An insertion spoils every offset of a binary format, so most changes keep the size. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    enum { WINDOW = 24 };
    uint64_t chance = hash_pair(seed, 1), place = hash_pair(seed, 2);
    if (size && chance % 32 == 0) {
        data[size - 1] = (uint8_t)place;
        return size;
    }
    if (size <= WINDOW || !memchr(data, 0, size - 1) || chance % 8 == 1)
        return LLVMFuzzerMutate(data, size, most);
    LLVMFuzzerMutate(data + place % (size - WINDOW), WINDOW, WINDOW);
    return size;
}
