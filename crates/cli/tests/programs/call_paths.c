/* Reaches one MPI call by several paths. `left` and `right` have frames of the same size, so the
 * return address and the stack pointer at the call cannot tell them apart. */
#include "common.h"
#include <mpi.h>

FRAME void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD); /* in meet */
    NO_TAIL_CALL;
}

FRAME void left(void) {
    meet();
    NO_TAIL_CALL;
}

FRAME void right(void) {
    meet();
    NO_TAIL_CALL;
}

FRAME void with_array(int length) {
    volatile char array[length];
    array[0] = 0;
    meet();
    array[length - 1] = array[0];
}

FRAME void recurse(int depth) {
    if (depth > 1) recurse(depth - 1);
    else meet();
    NO_TAIL_CALL;
}

static inline __attribute__((always_inline)) void inlined(void) {
    MPI_Barrier(MPI_COMM_WORLD); /* in inlined */
}

FRAME void host(void) {
    inlined();
    NO_TAIL_CALL;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 1; round <= 10; round++) {
        left();
        if (round % 2) right();
        with_array(100 * round);
    }
    recurse(3);
    host();
    MPI_Finalize();
    return 0;
}
