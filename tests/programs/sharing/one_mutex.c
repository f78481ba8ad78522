/* One mutex and what it guards. With -DPADDED there is one for each thread.
 * Expect true: account.lock account.balance
 */
#include "harness.h"

struct account {
    APART pthread_mutex_t lock;
    long balance;
};

static void work(void *object, int thread)
{
#ifdef PADDED
    struct account *account = (struct account *)object + thread;
#else
    struct account *account = object;
#endif
    REPEAT
    {
        pthread_mutex_lock(&account->lock);
        account->balance++;
        pthread_mutex_unlock(&account->lock);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct account[MOST_THREADS])));
}
