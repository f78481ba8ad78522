/*
 * pt_step FILE COMMAND...: single-steps the command and writes its true path to FILE. Each instruction is a
 * line "ADDRESS SIZE KIND"; a line "map ..." from /proc/PID/maps comes before the first use of a mapping.
 */
#include <Zydis/Zydis.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *kind_of(const ZydisDecodedInstruction *instruction)
{
    int direct = instruction->raw.imm[0].is_relative;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return direct ? "call" : "icall";
    case ZYDIS_MNEMONIC_JMP:
        return direct ? "jmp" : "ijmp";
    case ZYDIS_MNEMONIC_RET:
        return "ret";
    case ZYDIS_MNEMONIC_SYSCALL:
        return "syscall";
    default:
        return direct ? "jcc" : "on";
    }
}

static void write_new_mappings(pid_t pid, FILE *out)
{
    static char before[1 << 16], now[1 << 16];
    char line[4200];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    if (!maps)
        err(1, "%s", line);
    for (*now = 0; fgets(line, sizeof line, maps);) {
        if (!strstr(line, " r-xp ") || !strchr(line, '/'))
            continue;
        if (!strstr(before, line))
            fprintf(out, "map %s", line);
        strcat(now, line);
    }
    strcpy(before, now);
    fclose(maps);
}

/*
 * Hides the vDSO from a program that has just been executed. It has no file, so a decoder could not follow a
 * path through it, and newer versions of malloc call it for random numbers.
 */
static void hide_vdso(pid_t pid)
{
    long word = ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, rsp), 0);
    /* The arguments and the environment each end with a null pointer, and the auxiliary vector follows. */
    for (int lists = 0; lists < 2; word += 8)
        lists += !ptrace(PTRACE_PEEKDATA, pid, word, 0);
    for (long type; (type = ptrace(PTRACE_PEEKDATA, pid, word, 0)) != AT_NULL; word += 16)
        if (type == AT_SYSINFO_EHDR)
            ptrace(PTRACE_POKEDATA, pid, word, AT_IGNORE);
}

int main(int count, char **arguments)
{
    pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(arguments[2], arguments + 2);
        _exit(127);
    }
    int status;
    char path[64];
    waitpid(pid, &status, 0);
    if (!WIFSTOPPED(status))
        errx(1, "cannot run %s", arguments[2]);
    hide_vdso(pid);
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int memory = open(path, O_RDONLY);
    FILE *out = fopen(arguments[1], "w");
    if (!out)
        err(1, "%s", arguments[1]);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const char *kind = "syscall";
    for (long last = 0, signal = 0; WIFSTOPPED(status);) {
        if (!strcmp(kind, "syscall"))
            write_new_mappings(pid, out);
        long ip = ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, rip), 0);
        unsigned char code[16];
        ZydisDecodedInstruction instruction;
        ssize_t size = pread(memory, code, sizeof code, ip);
        if (size <= 0 ||
            !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, (size_t)size, &instruction)))
            return 1;
        kind = kind_of(&instruction);
        ptrace(PTRACE_SINGLESTEP, pid, 0, signal);
        waitpid(pid, &status, 0);
        /* A step that meets or delivers a signal runs nothing, and a rep instruction traps once for each
         * repetition. */
        long met = WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP ? WSTOPSIG(status) : 0;
        if (!met && !signal && (ip != last || strcmp(kind, "on") != 0))
            fprintf(out, "%lx %d %s\n", last = ip, instruction.length, kind);
        signal = met;
    }
    return fclose(out) != 0 || !WIFEXITED(status) || WEXITSTATUS(status);
}
