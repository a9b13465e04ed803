/* Rank 1 polls for messages that rank 0 sends late, and prints for how long they were not yet sent.
 * The argument is `test`, `probe`, or `compute` for work between the polls. */
#include "common.h"
#include <mpi.h>
#include <string.h>

FRAME void late(void) {
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    NO_TAIL_CALL;
}

int main(int argc, char **argv) {
    int rank, probes = strcmp(argv[1], "probe") == 0, computes = strcmp(argv[1], "compute") == 0;
    double sent, waited = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 4; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            late();
            sent = seconds_on(CLOCK_MONOTONIC);
            MPI_Send(&sent, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
            continue;
        }
        MPI_Request request;
        if (!probes) MPI_Irecv(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
        double began = seconds_on(CLOCK_MONOTONIC);
        for (int flag = 0; !flag;) {
            if (computes) spin(0.0001);
            if (probes) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            else MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        }
        if (probes) MPI_Recv(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        waited += sent - began;
    }
    if (rank == 1) printf("expected_s=%f\n", waited);
    return MPI_Finalize();
}
