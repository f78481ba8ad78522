// The smallest file with the tables of Go 1.20: one function, with a frame and one inlined call.
    .text
    .globl _start
_start:
    push %rbp
    mov %rsp, %rbp
    .fill 10, 1, 0x90
    pop %rbp
    ret
end:

    .section .gopclntab, "a"
table:
    .long 0xfffffff1
    .byte 0, 0, 1, 8
    .quad 1, 1, 0, names - table, units - table, files - table, series - table, index - table
names:
    .asciz "main.outer"
inner:
    .asciz "main.inner"
units:
    .long 0
files:
    .asciz "/src/main.go"
series:
    .byte 0
sizes:
    .byte 2, 1, 16, 14, 15, 1, 0
file_numbers:
    .byte 2, 16, 0
lines:
    .byte 20, 6, 9, 10, 0
calls:
    .byte 0, 6, 2, 6, 1, 4, 0
index:
    .long 0, function - index, end - _start
function:
    .long 0, 0, 0, 0, sizes - series, file_numbers - series, lines - series, 3, 0, 8
    .byte 0, 0, 0, 4
    .long 0, 0, calls - series, -1, -1, -1, 0
tree:
    .long 0, inner - names, 4, 3

    .section .noptrdata, "aw"
    .quad table, names
    .fill 20, 8, 0
    .quad _start
    .fill 17, 8, 0
    .quad tree
