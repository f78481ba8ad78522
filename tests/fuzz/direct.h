/* Uses of fuzzed input that call the library, where no command would reach as much. */
#pragma once

#include "base/map.h"

void use_event_syntax(struct bytes input);
/* Takes the text of a tracepoint's format, and prints that same text as the event's data. */
void use_tracepoint_format(struct bytes input);
/* Both ask an ELF file about the addresses of its code. */
void use_names(struct bytes input);
void use_types(struct bytes input);
