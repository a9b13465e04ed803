/* Runs of failed polls and clock reads. The last run has computation in its gaps. One rank. */
#include "common.h"
#include <mpi.h>

int main(int argc, char **argv) {
    int in, out = 0, flag;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Irecv(&in, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 5000; i++) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Send(&out, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3000; i++) MPI_Wtime();
    for (int i = 0; i < 400; i++) {
        MPI_Iprobe(0, 2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        spin(0.001);
    }
    return MPI_Finalize();
}
