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
    {.target = "perf_data", .command = "report --header" READ},
    {.target = "perf_data",
     .command = "report --json --no-children -s comm,pid,tid,cpu,dso,sym,srcline" READ},
    {.target = "perf_data", .command = "report -b" READ},
    {.target = "perf_data", .command = "report --locks" READ},
    {.target = "perf_data", .command = "report --no-idle --time 10%-90% -s state,wait,waker,cpu" READ},
    {.target = "perf_data", .command = "report --tasks" READ},
    {.target = "perf_data", .command = "report --tasks --json" READ},
    {.target = "perf_data", .command = "export --format folded --command-lines -o -" READ},
    {.target = "perf_data", .command = "report -D" READ},
    {.target = "perf_data", .command = "report --stats" READ},
    {.target = "perf_data", .command = "script" EVERY_RECORD READ},
    {.target = "perf_data", .command = "script --json --time 10%-90%" READ},
    {.target = "perf_data", .command = "export --format html -o -" READ},
    {.target = "perf_data", .command = "export --format chrome -o -" READ},
    {.target = "perf_data", .command = "export --format jsonl -o -" READ},
    {.target = "perf_data", .command = "annotate" READ},
    {.target = "perf_data", .command = "c2c report --full --types" READ},
    {.target = "perf_data", .command = "c2c report --json" READ},
    {.target = "perf_data", .command = "c2c report --coalesce pid,dso" READ},
    {.target = "perf_data", .command = "mem report" READ},
    {.target = "trace_dat", .command = "graph report --abstime --proc" READ},
    {.target = "trace_dat", .command = "graph report --histogram vfs_read" READ},
    {.target = "trace_dat", .command = "graph report --summary --no-irqs" READ},
    {.target = "trace_dat", .command = "graph report --slowest vfs_read" READ},
    {.target = "trace_dat", .command = "graph report --html -" READ},
    {.target = "trace_dat", .command = "export --format folded -o -" READ},
    {.target = "ftrace_text", .command = "graph report" READ},
    {.target = "ftrace_text", .command = "graph report --json" READ},
    {.target = "ftrace_text", .command = "graph report --slowest vfs_read" READ},
    {.target = "ftrace_text", .command = "graph report --html -" READ},
    {.target = "ftrace_text", .command = "graph report --function kmalloc --depth 2 --min-duration 1us" READ},
    {.target = "ftrace_text", .command = "export --format svg -o -" READ},
    {.target = "ftrace_text", .command = "jitter --gaps" READ},
    {.target = "ftrace_text", .command = "jitter --json" READ},
    {.target = "jitdump", .command = "report" JIT, .path = "jit-77.dump"},
    {.target = "jitdump", .command = "script" JIT, .path = "jit-77.dump"},
    {.target = "perf_map", .command = "report" JIT, .path = "tmp/perf-77.map"},
    {.target = "perf_map", .command = "script --json" JIT, .path = "tmp/perf-77.map"},
    {.target = "perf_map", .command = "report --kallsyms input" JIT},
    {.target = "folded", .command = "export --format folded -o -" READ},
    {.target = "folded", .command = "export --format svg -o -" READ},
    {.target = "folded", .command = "export --format pprof -o -" READ},
    {.target = "folded", .command = "export --format speedscope -o -" READ},
    {.target = "folded", .command = "export --format html -o -" READ},
    {.target = "folded", .command = "diff before.folded input"},
    {.target = "folded", .command = "report -S work,b --max-stack 2 --children" READ},
    {.target = "script_text", .command = "report" READ},
    {.target = "script_text", .command = "report --json -s comm,tid,dso,inline,srcline,host" READ},
    {.target = "script_text", .command = "report --children --time 10%-90% --max-stack 2 --no-inline" READ},
    {.target = "script_text", .command = "export --format html -o -" READ},
    {.target = "script_text", .command = "export --format chrome -o -" READ},
    {.target = "script_text", .command = "export --format jsonl -o -" READ},
    {.target = "script_text", .command = "export --format pprof -o -" READ},
    {.target = "script_text", .command = "diff input input"},
    {.target = "pprof", .command = "report" READ},
    {.target = "pprof", .command = "report --json -s comm,tid,dso,inline,srcline" READ},
    {.target = "pprof", .command = "export --format html -o -" READ},
    {.target = "pprof", .command = "export --format svg -o -" READ},
    {.target = "pprof", .command = "export --format speedscope -o -" READ},
    {.target = "pprof", .command = "export --format jsonl -o -" READ},
    {.target = "pprof", .command = "export --format pprof -o -" READ},
    {.target = "pprof", .command = "diff input input"},
    {.target = "compressed", .command = "report" READ},
    {.target = "tracepoint_format", .call = use_tracepoint_format},
    {.target = "event_syntax", .call = use_event_syntax},
    {.target = "hotspot", .call = use_hotspot},
    {.target = "python", .call = use_python},
    {.target = "intel_pt", .command = "script --itrace=bcrew" READ},
    {.target = "intel_pt", .command = "script --itrace=i7ige --vmlinux vmlinux" READ},
    {.target = "intel_pt", .command = "report --vmlinux vmlinux" READ},
    {.target = "intel_pt", .command = "graph report" READ},
    {.target = "intel_pt", .command = "graph report --json" READ},
    {.target = "intel_pt", .command = "jitter" READ},
    {.target = "intel_pt", .command = "script --binary vmlinux --tsc-mhz 2000" READ},
    {.target = "own_sections", .command = "report" READ, .recording = "timer.data"},
    {.target = "own_sections", .command = "script" READ, .recording = "timer.data"},
    {.target = "own_sections", .command = "report --json" READ, .recording = "jit.data"},
    {.target = "own_sections", .command = "c2c report --full --types" READ, .recording = "timer.data"},
    {.target = "own_sections", .command = "c2c report --json" READ, .recording = "timer.data"},
    {.target = "own_sections", .command = "report" READ},
    {.target = "own_sections", .command = "jitter --gaps" READ},
    {.target = "own_sections", .command = "jitter --json" READ},
    {.target = "own_sections", .command = "jitter --html page" READ},
    {.target = "elf_dwarf", .command = "report -s sym,srcline" PROGRAM, .path = "program"},
    {.target = "elf_dwarf", .command = "script" PROGRAM, .path = "program"},
    {.target = "elf_dwarf", .command = "annotate" PROGRAM, .path = "program"},
    {.target = "elf_dwarf",
     .command = "c2c report --full --types --symfs . -i memory.data",
     .path = "program"},
    {.target = "elf_dwarf", .call = use_names},
    {.target = "elf_dwarf", .call = use_types},

    {.target = "dwarf_package", .command = "script --symfs . -i packaged.data", .path = "packaged.dwp"},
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
