/* More of something than the recorder's fast paths hold. Usage: crowds requests|threads */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { REQUESTS = 3000, THREADS = 6000 };

static void exchange(void) {
    static MPI_Request requests[2 * REQUESTS];
    static int in[REQUESTS], out[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Irecv(in + i, 1, MPI_INT, 0, i, MPI_COMM_WORLD, requests + 2 * i);
        MPI_Isend(out + i, 1, MPI_INT, 0, i, MPI_COMM_WORLD, requests + 2 * i + 1);
    }
    MPI_Waitall(2 * REQUESTS, requests, MPI_STATUSES_IGNORE);
}

static void *nap(void *nothing) {
    usleep(0);
    return nothing;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "requests") == 0) {
        exchange();
    } else {
        for (int i = 0; i < THREADS; i++) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, nap, NULL) || pthread_join(thread, NULL)) return 1;
        }
    }
    return MPI_Finalize();
}
