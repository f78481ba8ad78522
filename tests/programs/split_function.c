/* gcc splits `guarded` after its first test, and then inlines the rest back. `fibonacci` really calls itself.
 */
volatile long state;
void report(long value);

void guarded(long value)
{
    if (value > 0)
        return;
    report(state);
    report(state + value);
    report(state * value);
    report(state - value);
    report(state ^ value);
}

/* gcc splits only a function that has callers or, as in glibc, an alias. */
void other_name(long value) __attribute__((alias("guarded")));

static inline long fibonacci(long n)
{
    return n < 2 ? state : fibonacci(n - 1) ^ fibonacci(n - 2);
}

long recursive(long n)
{
    return fibonacci(n);
}
