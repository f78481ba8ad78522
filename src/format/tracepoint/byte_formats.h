/*
 * The ways in which the kernel prints a field's bytes: network addresses, UUIDs, hex dumps and CPU masks. See
 * the kernel's Documentation/core-api/printk-formats.rst.
 */
#pragma once

#include "base/output.h"

/*
 * Returns how many of the letters after a "%p" are part of the conversion, such as 3 for "I6c". Returns 0
 * if byte_format_print does not know the conversion.
 */
size_t byte_format_length(struct bytes letters);
/* Prints `bytes` by the conversion whose letters after "%p" are given. */
void byte_format_print(const char *letters, struct bytes bytes, bool big_endian, struct output *out);

/* Prints two hex digits for each byte. */
void print_hex_bytes(struct bytes bytes, const char *separator, struct output *out);
/* Prints a mask in groups of 32 bits, such as "00000000,0000000f". */
void print_bitmask(struct bytes mask, bool big_endian, struct output *out);
/* Prints the set bits of a mask as ranges, such as "0-3,8". */
void print_cpu_list(struct bytes mask, bool big_endian, struct output *out);
