volatile int sink;

static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile(".globl in_inner\nin_inner: nop");
}

static inline __attribute__((always_inline)) void middle(void) {
    sink = 1;
    inner();
}

__attribute__((noinline)) void outer(void) {
    sink = 2;
    middle();
}

int main(void) { outer(); }
