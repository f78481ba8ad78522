/*
 * stack_step FILE STEPS COMMAND...: single-steps an x86-64 command, and keeps its true stack by watching
 * calls and the stack pointer. The first time that an instruction runs at some depth, it appends these words
 * to FILE: the number of callers, the stack's size, perf's user registers, the return addresses (innermost
 * first), and the stack. It stops after STEPS instructions, and then prints the command's mappings.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEEPEST = 4096, LARGEST_STACK = 60000, LONGEST_INSTRUCTION = 15, VISITED_BITS = 24 };

static struct {
    uint64_t slot, return_address;
} calls[DEEPEST];
static size_t depth;

static bool is_first_visit(uint64_t address)
{
    static bool visited[1 << VISITED_BITS];
    bool *entry = &visited[(address + (depth << 48)) * 0x9e3779b97f4a7c15 >> (64 - VISITED_BITS)];
    return !*entry && (*entry = true);
}

static void write_state(FILE *out, int memory, const struct user_regs_struct *r)
{
    static char stack[LARGEST_STACK];
    ssize_t count = pread(memory, stack, sizeof stack, (off_t)r->rsp);
    uint64_t size = count > 0 ? (uint64_t)count / 8 * 8 : 0;
    uint64_t head[] = {depth,  size,  r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp,
                       r->rip, r->r8, r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    fwrite(head, sizeof head, 1, out);
    for (size_t i = depth; i--;)
        fwrite(&calls[i].return_address, sizeof(uint64_t), 1, out);
    fwrite(stack, size, 1, out);
}

static void follow_calls(int memory, const struct user_regs_struct *before,
                         const struct user_regs_struct *after)
{
    uint64_t top;
    while (depth && calls[depth - 1].slot < after->rsp)
        depth--;
    if (after->rsp == before->rsp - 8 && pread(memory, &top, sizeof top, (off_t)after->rsp) == sizeof top &&
        top > before->rip && top <= before->rip + LONGEST_INSTRUCTION && depth < DEEPEST) {
        uint8_t opcode[2] = {0};
        /* A push of an address nearby would look the same, but is followed by the next instruction. */
        bool is_push = pread(memory, opcode, sizeof opcode, (off_t)before->rip) == sizeof opcode &&
                       opcode[0] != 0xe8 && after->rip > before->rip && after->rip <= top;
        calls[depth].slot = after->rsp;
        calls[depth].return_address = top;
        depth += !is_push;
    }
}

static FILE *open_in_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    return file;
}

int main(int count, char **arguments)
{
    FILE *out = count > 3 ? fopen(arguments[1], "w") : NULL;
    if (!out)
        errx(2, "usage: stack_step FILE STEPS COMMAND...");
    pid_t pid = fork();
    if (!pid) {
        int null = open("/dev/null", O_WRONLY);
        if (null < 0)
            err(1, "/dev/null");
        dup2(null, STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execve(arguments[3], arguments + 3, (char *[]){NULL});
        err(1, "%s", arguments[3]);
    }
    int status;
    struct user_regs_struct before, after;
    if (waitpid(pid, &status, 0) != pid ||
        ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL) != 0)
        err(1, "ptrace");
    int memory = fileno(open_in_proc(pid, "mem"));
    ptrace(PTRACE_GETREGS, pid, 0, &before);
    for (long steps = atol(arguments[2]); steps > 0; steps--, before = after) {
        if (is_first_visit(before.rip))
            write_state(out, memory, &before);
        ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
        if (waitpid(pid, &status, 0) != pid || status >> 8 != SIGTRAP)
            break;
        ptrace(PTRACE_GETREGS, pid, 0, &after);
        follow_calls(memory, &before, &after);
    }
    FILE *maps = open_in_proc(pid, "maps");
    for (int letter; (letter = getc(maps)) != EOF;)
        putchar(letter);
    kill(pid, SIGKILL);
    return fclose(out) != 0;
}
