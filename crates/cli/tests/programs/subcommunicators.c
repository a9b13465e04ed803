/* Three ranks send on communicators whose numbering is not the world's. */
#include <mpi.h>

static char data[1000];

static void pass(int rank, int from, int to, int dest, int bytes, MPI_Comm comm) {
    if (rank == from) MPI_Send(data, bytes, MPI_CHAR, dest, 0, comm);
    if (rank == to) MPI_Recv(data, bytes, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm comm, inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    pass(rank, 1, 2, 0, 10, comm);
    MPI_Comm_free(&comm);

    /* The groups are {0} and {1, 2}, probably under the handle that was just freed. */
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &comm);
    pass(rank, 2, 1, 0, 100, comm);
    MPI_Intercomm_create(comm, 0, MPI_COMM_WORLD, rank == 0, 1, &inter);
    pass(rank, 0, 2, 1, 1000, inter);
    pass(rank, 1, 0, 0, 1, inter);
    return MPI_Finalize();
}
