/* Helps a thread that does little work at precise times to get a CPU promptly, without any privilege. */
#pragma once

/* Call it on that thread. It also names the thread. */
void prompt_thread_become(const char *name);
