/* A few calls whose arguments, requests and statuses are known in full. Two ranks. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, out = 0, in[4];
    MPI_Request requests[3] = {[2] = MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(in, 4, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(3, requests, statuses);
    if (rank == 1) MPI_Ssend(in, 3, MPI_INT, 0, 9, MPI_COMM_WORLD);
    else MPI_Recv(in, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &out, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Rsend(&out, 1, MPI_INT, 77, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
