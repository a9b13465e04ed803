/* Bottlenecks with known fixes, on two ranks.
 * Usage: fixable capped|serial [fixed]
 * capped: rank 0 has most of `refine`. Sharing it evenly gains only half of what its imbalance
 *         suggests, since rank 1 also has to `checkpoint`.
 * serial: rank 0 runs all of `assemble` while the other waits for the result. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define STEPS 100

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

/* By the clock, so that a machine whose speed drifts does not blur the difference of two runs. */
#define WORK(name) \
    __attribute__((noipa)) void name(double milliseconds) { \
        for (double until = now() + milliseconds / 1e3; now() < until;) \
            for (volatile int i = 0; i < 5000; i++) {} \
    }
WORK(refine) WORK(checkpoint) WORK(assemble) WORK(solve)

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, is_capped = argc > 1 && strcmp(argv[1], "capped") == 0, is_fixed = argc > 2;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double value = 1, sum;

    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int step = 0; step < STEPS; step++) {
        if (is_capped) {
            refine(is_fixed ? 20 : rank == 0 ? 32 : 8);
            if (rank == 1) checkpoint(6);
        } else {
            if (is_fixed || rank == 0) assemble(is_fixed ? 6 : 12);
            MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
            solve(15);
        }
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("Loop time of %f\n", now() - start);
    MPI_Finalize();
    return 0;
}
