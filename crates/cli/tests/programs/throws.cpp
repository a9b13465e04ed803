// Spends nearly all its time in the C++ unwinder, where samples then arrive.
#include "common.h"
#include <stdexcept>

FRAME void fail() { throw std::runtime_error("expected"); }

int main() {
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.5) {
        try {
            fail();
        } catch (const std::exception &) {
        }
    }
    puts("done");
}
