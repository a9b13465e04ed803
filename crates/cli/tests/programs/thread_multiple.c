/* Three threads on each of two ranks exchange 200 messages each, all at once. */
#include "common.h"
#include <mpi.h>
#include <pthread.h>

static int rank;

static void *exchange(void *tag) {
    enum { MESSAGES = 200 };
    int in[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD, &requests[2 * i]);
        MPI_Isend(&rank, 1, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * MESSAGES, requests, statuses);
    CHECK(in[MESSAGES - 1] == 1 - rank);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t threads[3];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
