/* Finds a thread's state in a CPython process, and follows its chain of frames. */
#pragma once

#include "model/runtimes/python/layout.h"

/* The `walk` of `struct interpreter`. A thread that runs no Python code has no frames. */
bool python_walk(struct interpreter_walk *walk);
