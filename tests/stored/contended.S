/*
 * The program that watchpoints-1.data and files-1.data recorded: two threads increment neighbouring counters,
 * each on its own CPU. It is in assembly so that every compiler builds the code that ran. Do not change it.
 */
#include <sys/syscall.h>

#define THREAD_FLAGS 0x10f00 /* CLONE_VM, _FS, _FILES, _SIGHAND and _THREAD */
#define INCREMENTS 4000000

        .globl  _start
        .type   _start, @function
_start:
        mov     $SYS_clone, %eax
        mov     $THREAD_FLAGS, %edi
        xor     %esi, %esi
        syscall
        xor     %ebx, %ebx
        test    %eax, %eax
        setz    %bl
        mov     $SYS_sched_setaffinity, %eax
        xor     %edi, %edi
        mov     $8, %esi
        lea     cpu_masks(, %rbx, 8), %rdx
        syscall
        lea     counters(, %rbx, 8), %rdx
        mov     $INCREMENTS, %ecx
1:      lock incq (%rdx)
        dec     %ecx
        jnz     1b
        mov     $SYS_exit, %eax
        syscall
        .size   _start, . - _start

        .data
        .type   counters, @object
counters:
        .quad   0, 0
        .size   counters, . - counters
        .balign 64
cpu_masks:
        .quad   1, 2
