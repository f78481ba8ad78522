/* odd_stacks MODE [SECONDS]: spends its time in `spin`, under callers that one source alone cannot unwind. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, STACK_SIZE = 1 << 18 };

static double seconds = 0.15;

/* It has a frame of its own whatever the flags. */
SEPARATE static void spin(void)
{
    BURN(seconds);
}

SEPARATE static void large_frame(void)
{
    char buffer[128 << 10];
    __asm__ volatile("" : : "r"(memset(buffer, 1, sizeof buffer)) : "memory");
    spin();
    KEEP_FRAME();
}

SEPARATE static void untouched_frame(void)
{
    volatile char buffer[32 << 10];
    buffer[0] = 0;
    spin();
    buffer[0]++;
}

SEPARATE static void recurse(int depth)
{
    volatile char buffer[1024];
    buffer[0] = 0;
    depth ? recurse(depth - 1) : spin();
    buffer[0]++;
}

SEPARATE static int compare(const void *a, const void *b)
{
    large_frame();
    return 0;
}

SEPARATE static void *in_thread(void *unused)
{
    large_frame();
    return NULL;
}

SEPARATE static void handler(int number)
{
    spin(); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads a clock
    KEEP_FRAME();
}

/* The trap leaves the frame pointer as it is, which the C library's raise may not. */
SEPARATE static void interrupted(int flags)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    __asm__ volatile("int3; nop");
}

#ifdef __GLIBC__
SEPARATE static void coroutine(void)
{
    spin();
    KEEP_FRAME();
}

SEPARATE static void run_coroutine(void)
{
    static ucontext_t home, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    context.uc_link = &home;
    makecontext(&context, coroutine, 0);
    swapcontext(&home, &context);
}
#endif

/* Replaces the pages around a function by an anonymous copy, as programs do to get huge pages. */
SEPARATE static void move_code(const void *function)
{
    char *start = (char *)((uintptr_t)function / PAGE * PAGE);
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mremap(memcpy(copy, start, PAGE), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    mprotect(start, PAGE, PROT_READ | PROT_EXEC);
}

SEPARATE static int spin_in_callback(const void *a, const void *b)
{
    spin();
    return 0;
}

#ifdef __x86_64__
#define FUNCTION(name, body)                                                                                 \
    void name(void (*callee)(void));                                                                         \
    __asm__(".text; .type " #name ", @function; " #name ": " body "; .size " #name ", . - " #name)

/* All of these call their argument with other data than a frame pointer in rbp. */
#define SAVES_TWO                                                                                            \
    "push %rbx; push %rbp; sub $40, %rsp; movq $0, (%rsp); mov $1, %ebp; call *%rdi; add $40, %rsp; pop "    \
    "%rbp; pop %rbx; ret"
#define ALIGNS                                                                                               \
    "push %rbp; push %rbx; mov $1, %ebp; mov %rsp, %rax; and $-64, %rsp; push %rax; push %rax; call *%rdi; " \
    "pop %rsp; pop %rbx; pop %rbp; ret"
FUNCTION(without_table, SAVES_TWO);
FUNCTION(with_wrong_table, ".cfi_startproc; " SAVES_TWO "; .cfi_endproc");
FUNCTION(hides_its_frame, ALIGNS);
/* The same with its table: the CFA is 24 above the address that is on top of the stack. */
FUNCTION(describes_its_frame,
         ".cfi_startproc; .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 24; .cfi_offset rbp, -16; " ALIGNS
         "; .cfi_endproc");

/* Runs machine code from anonymous memory. It gets `spin` as its argument. */
SEPARATE static void run_generated(const char *code, size_t size)
{
    void *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void)))memcpy(memory, code, size))(spin);
    /* The recorder reads the code when it gets to the samples. */
    puts("done");
    fflush(stdout);
    getchar();
}
#define RUN_GENERATED(code) run_generated(code, sizeof(code))
#endif

/* Fills the stack below its caller with return addresses, as earlier calls may do. */
SEPARATE static void leave_return_addresses(void)
{
    void *volatile words[64];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = __builtin_return_address(0);
}

/* Spends its time in the vDSO and its system call, until the program is killed. */
SEPARATE static void read_clock(void)
{
    while (cpu_nanoseconds() >= 0)
        leave_return_addresses();
}

SEPARATE static void choose(const char *mode)
{
    pthread_t thread;
    int pair[2] = {0};
#define MODE(name) (strcmp(mode, name) == 0)
    if (MODE("large"))
        large_frame();
    else if (MODE("untouched"))
        untouched_frame();
    else if (MODE("clock"))
        read_clock();
    else if (MODE("deep"))
        recurse(200);
    else if (MODE("large-under-qsort"))
        qsort(pair, 2, sizeof *pair, compare);
    else if (MODE("large-in-thread") && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    else if (MODE("signal") || MODE("signal-stack"))
        interrupted(MODE("signal") ? 0 : SA_ONSTACK);
    else if (MODE("moved"))
        move_code(spin), spin();
    else if (MODE("moved-library"))
        move_code(bsearch), puts("moved"), fflush(stdout),
            (*(__typeof__(bsearch) *volatile[]){bsearch})(pair, pair, 1, 1, spin_in_callback);
#ifdef __GLIBC__
    else if (MODE("coroutine"))
        run_coroutine();
#endif
#ifdef __x86_64__
    else if (MODE("without-table"))
        without_table(spin);
    else if (MODE("wrong-table"))
        with_wrong_table(spin);
    else if (MODE("hidden-frame"))
        hides_its_frame(spin);
    else if (MODE("described-frame"))
        describes_its_frame(spin);
    else if (MODE("jit-without-record")) /* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
        RUN_GENERATED("\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3");
    else if (MODE("jit-with-record")) /* push %rbp; mov %rsp, %rbp; call *%rdi; leave; ret */
        RUN_GENERATED("\x55\x48\x89\xe5\xff\xd7\xc9\xc3");
#endif
    else
        spin();
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    if (count > 2)
        seconds = strtod(arguments[2], NULL);
    choose(arguments[1]);
    KEEP_FRAME();
    return 0;
}
