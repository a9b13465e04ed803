// Leaves instrumented functions by returning, by longjmp and by exceptions.
#include <csetjmp>
#include <ctime>

static std::jmp_buf target;

namespace walk {
void descend(int depth) {
    const timespec pause = {0, 200000000};
    if (depth > 1) descend(depth - 1);
    else nanosleep(&pause, nullptr);
}
}

void jump() { std::longjmp(target, 1); }
void before_jump() { jump(); }
void after_jump() {}

void raise_error() { throw 1; }
void before_error() { raise_error(); }
void after_error() {}

int main() {
    walk::descend(5);
    for (volatile int round = 0; round < 10; round = round + 1) {
        if (setjmp(target) == 0) before_jump();
        after_jump();
    }
    for (int round = 0; round < 10; round++) {
        try {
            before_error();
        } catch (int) {
        }
        after_error();
    }
}
