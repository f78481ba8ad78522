/* Much DWARF in few bytes: the code that the ELF seeds hold. It is never run. */
namespace shop
{
struct flags {
    unsigned open : 1, level : 5;
};

struct base {
    long id;
};

template <typename T> struct node : base {
    node *next;
    T counts[2][3];
    union {
        flags bits;
        char raw[4];
    };
    enum { RED, BLACK } colour;
    node *(*find)(int);
};

node<int> first;

static inline void bump(volatile int *count)
{
    *count += 1;
}

static inline void visit(node<int> *at, int index)
{
    bump(&at->counts[1][index]);
    at->bits.level++;
}

__attribute__((noinline)) long walk(node<int> *at, int index)
{
    static long total;
    for (; at; at = at->next) {
        visit(at, index);
        total += at->find(index)->id;
    }
    return total;
}
} // namespace shop

extern "C" void outside(void *);

extern "C" long entry(int size)
{
    alignas(64) shop::node<int> local = shop::first;
    outside(__builtin_alloca(size));
    return shop::walk(&local, size) + shop::walk(shop::first.next, 1);
}
