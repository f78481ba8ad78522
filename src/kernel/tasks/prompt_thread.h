/* Helps a thread that does little work at precise times to get a CPU promptly, without any privilege. */
#pragma once

/* Names the calling thread, removes its timer slack, and asks for the shortest time slice. */
void prompt_thread_become(const char *name);
