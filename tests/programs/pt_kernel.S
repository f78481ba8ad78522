# Stands for vmlinux. The trace builder knows these paths.
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm

    function _text
    nop
    .size _text, . - _text

    function entry_SYSCALL_64
    swapgs
    call do_work
    sysretq
    .size entry_SYSCALL_64, . - entry_SYSCALL_64

    function asm_sysvec_apic_timer_interrupt
    swapgs
    call do_work
    iretq
    .size asm_sysvec_apic_timer_interrupt, . - asm_sysvec_apic_timer_interrupt

    function do_work
    nop
    ret
    .size do_work, . - do_work
