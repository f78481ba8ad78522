/* Passes fuzzed input straight to library functions, for code that whole commands would seldom reach. */
#pragma once

#include "base/map.h"

void use_event_syntax(struct bytes input);
/* Takes the text of a tracepoint's format, and prints that same text as the event's data. */
void use_tracepoint_format(struct bytes input);
/* Takes the input as the memory of a Java VM, in which each field lies at eight times its number. */
void use_hotspot(struct bytes input);
void use_python(struct bytes input);
/* These two look up the addresses of an ELF file's code in that file. */
void use_names(struct bytes input);
void use_types(struct bytes input);
