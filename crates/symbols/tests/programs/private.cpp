// Functions for which GCC writes no linkage name.
#define INLINE inline __attribute__((always_inline))
#define MARK(name) __asm__ volatile(".ifndef " #name "\n" #name ":\n.endif\nnop")

typedef unsigned long count;
typedef struct { int x; } Point;
namespace mesh { template <class T> struct Cell { T value; }; }

static INLINE void both(const char *, count) { MARK(in_both); }
void (*keep_both)(const char *, count);

namespace {
struct Solver {
    INLINE void only_inlined(const mesh::Cell<long> &, const count, Point *) const { MARK(in_method); }
};
INLINE void awkward(void (*)(int), double (*)[3]) { MARK(in_awkward); }
}

template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }

void caller(int n) {
    both("", 1);
    Solver().only_inlined({}, 2, nullptr);
    awkward(nullptr, nullptr);
    auto lambda = [](int) __attribute__((always_inline)) { MARK(in_lambda); };
    lambda(n);
}

int main(int count, char **) {
    keep_both = both;
    caller(count);
    return twice(count);
}
