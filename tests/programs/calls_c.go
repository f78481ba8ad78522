// Spends three quarters of its time in C under heavy, and a quarter under light.
package main

/*
#include <time.h>

__attribute__((noinline)) void spin(long nanoseconds)
{
	struct timespec now;
	long end = 0;
	do {
		for (int turn = 0; turn < 500000; turn++)
			__asm__ volatile("");
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		end = end ? end : now.tv_sec * 1000000000 + now.tv_nsec + nanoseconds;
	} while (now.tv_sec * 1000000000 + now.tv_nsec < end);
}
*/
import "C"

//go:noinline
func heavy() { C.spin(300e6) }

//go:noinline
func light() { C.spin(100e6) }

func main() {
	heavy()
	light()
}
