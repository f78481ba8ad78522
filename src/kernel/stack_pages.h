/*
 * The kernel's copy of a stack ends at the first page that the program has never touched, such as the middle
 * of a large local array. Reading such a page from outside maps the shared zero page there: the program
 * cannot tell, and later copies pass through. Where we may not read the process, these do nothing.
 */
#pragma once

#include <stdint.h>

/* The pages from `first` to `last`, in either direction, as far as they are mapped. */
void stack_pages_touch(int pid, uint64_t first, uint64_t last);
/* The stack that a process has just received from exec. */
void stack_pages_touch_initial(int pid);
