/* An Intel PT trace as a source of calls. */
#pragma once

#include "trace/ftrace/call_stream.h"
#include "trace/pt/trace.h"

/* Takes over the recording, also on failure. */
struct call_source *pt_calls_open(struct recording *recording, struct error *error);
