/* Linked at the kernel's addresses, this stands in for vmlinux. */
struct inode {
    long number, users;
};

struct queue {
    long length, clock;
} __attribute__((aligned(64))) run_queue;

void _text(struct inode *inode)
{
    __atomic_fetch_add(&inode->users, 1, __ATOMIC_RELAXED);
}
