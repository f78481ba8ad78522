/*
 * The ways in which the kernel prints a field's bytes: network addresses, UUIDs, hex dumps and CPU masks. See
 * the kernel's Documentation/core-api/printk-formats.rst.
 */
#pragma once

#include "base/output.h"

/* How many of the letters after "%p" belong to it: 3 for "I6c". 0 if it is none of those that we print. */
size_t byte_format_length(struct bytes letters);
/* Prints `bytes` as "%p" followed by `letters` does. */
void byte_format_print(const char *letters, struct bytes bytes, bool big_endian, struct output *out);

/* Two hex digits for each byte. */
void print_hex_bytes(struct bytes bytes, const char *separator, struct output *out);
/* As "00000000,0000000f". */
void print_bitmask(struct bytes mask, bool big_endian, struct output *out);
/* As "0-3,8". */
void print_cpu_list(struct bytes mask, bool big_endian, struct output *out);
