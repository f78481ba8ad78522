/* The short name of a kernel module, as perf shows it. */
#pragma once

/* Returns "[nf_nat]" for "/lib/modules/6.1/nf-nat.ko.xz". The caller frees it. */
char *module_name_of(const char *path);
