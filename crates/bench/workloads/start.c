/* Start-up: each rank prints when its main began, in seconds since the Unix epoch. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    MPI_Init(&argc, &argv);
    printf("main_at=%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
    MPI_Finalize();
    return 0;
}
