/*
 * CPython 3.9 to 3.14, in the usual 64-bit builds with a GIL. It needs only symbols that CPython exports, so
 * the interpreter may be stripped. layout.h recognises a build, frames.h walks a thread's frames, and
 * code_objects.h names each of them.
 */
#pragma once

#include "model/runtimes/runtime.h"

extern const struct runtime python_runtime;
