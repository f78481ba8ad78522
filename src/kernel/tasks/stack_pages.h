/*
 * The kernel's copy of a stack ends at the first page that the program has never touched, such as the middle
 * of a large local array. Reading such a page from outside maps the shared zero page there, so that later
 * copies pass through it.
 *
 * The read must have no other effect. So only private anonymous memory is read, which involves no file or
 * device, and pages that are registered with userfaultfd are left missing. Without permission to read the
 * process, these functions do nothing. They are not thread-safe.
 */
#pragma once

#include <stdint.h>

/* Reads the pages from `first` up to `last`, as far as they lie in the same mapping as `last`. */
void stack_pages_touch(int pid, uint64_t first, uint64_t last);
/* Reads the top of the stack that a process has just received from exec. */
void stack_pages_touch_initial(int pid);
