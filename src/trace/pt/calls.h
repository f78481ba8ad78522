/* Opens an Intel PT trace as a source of calls, for `graph report`. */
#pragma once

#include "trace/ftrace/call_stream.h"
#include "trace/pt/trace.h"

/* Takes ownership of the recording, even if it fails. */
struct call_source *pt_calls_open(struct recording *recording, struct error *error);
