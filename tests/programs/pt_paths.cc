// Takes every kind of path that a call stack must survive, ROUNDS times. Its arguments are plug-ins to call
// in turn.
#include <csetjmp>
#include <csignal>
#include <dlfcn.h>

#define KEPT extern "C" __attribute__((noipa))
enum { ROUNDS = 3 };

static volatile int sink;
static jmp_buf back;

KEPT void leaf(int turns)
{
    for (int i = 0; i < turns; i++)
        sink = sink + (i & 1 ? i : sink);
}

KEPT void tail_second(int turns)
{
    leaf(turns);
}
KEPT void tail_first(int turns)
{
    tail_second(turns + 1);
}

KEPT void recurse(int depth)
{
    depth ? recurse(depth - 1) : leaf(3);
    sink = depth;
}

KEPT void jump_inner()
{
    if (sink != -1)
        longjmp(back, 1);
}

KEPT void jump_outer()
{
    jump_inner();
    sink = 0;
}

KEPT void throw_inner()
{
    if (sink != -1)
        throw 1;
}

KEPT void throw_outer()
{
    throw_inner();
    sink = 0;
}

KEPT void after_jump()
{
    sink = 1;
}
KEPT void after_throw()
{
    sink = 2;
}
KEPT void after_signal()
{
    sink = 3;
}
KEPT void on_signal(int)
{
    sink = 4;
}
KEPT void by_pointer()
{
    sink = 5;
}
KEPT void by_retpoline()
{
    sink = 6;
}

KEPT __attribute__((indirect_branch("thunk"))) void call_through_thunk(void (*function)())
{
    function();
    sink = 0;
}

KEPT void one_round()
{
    void (*volatile pointer)() = by_pointer;
    tail_first(200);
    recurse(70);
    for (int i = 0; i < 20; i++)
        pointer();
    call_through_thunk(by_retpoline);
    if (!setjmp(back))
        jump_outer();
    after_jump();
    try {
        throw_outer();
    } catch (int) {
        after_throw();
    }
    raise(SIGUSR1);
    after_signal();
    sink = 0;
}

int main(int count, char **arguments)
{
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < ROUNDS; i++)
        one_round();
    for (int i = 1; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        reinterpret_cast<void (*)()>(dlsym(library, "plugin"))();
        dlclose(library);
    }
}
