/* Three ranks hang in the way that the argument names. Each creates a file just before. */
#include "common.h"
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, in[2], flag = 0;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char name[] = {'0' + rank, 0};
    create_file(name);
    if (strcmp(argv[1], "cycle") == 0) {
        int next = (rank + 1) % 3;
        if (rank == 0) MPI_Recv(in, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Ssend(&rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
        MPI_Irecv(in, 1, MPI_INT, next, 0, MPI_COMM_WORLD, requests);
        while (!flag) MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
    } else if (strcmp(argv[1], "absent") == 0) {
        if (rank == 1) pause();
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (rank == 0) {
        for (int i = 0; i < 2; i++)
            MPI_Irecv(in + i, 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, requests + i);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
    } else if (rank == 1) {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
