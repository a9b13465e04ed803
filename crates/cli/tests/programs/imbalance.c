/* Two ranks, or with -DTHREADS two threads, spend 0.2 s and 0.8 s before they meet. Ranks sleep in a
 * way that counts as their own time, since a busy machine stretches that less than computation.
 * Threads are compared by their time on the CPU. */
#include "common.h"
#include <sys/syscall.h>
#include <unistd.h>

static void work(int worker) {
#ifdef THREADS
    spin(worker ? 0.8 : 0.2);
#else
    syscall(SYS_nanosleep, &(struct timespec){0, worker ? 800000000 : 200000000}, NULL);
#endif
}

#ifdef THREADS
#include <pthread.h>

static void *second_worker(void *unused) {
    work(1);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, second_worker, NULL);
    work(0);
    pthread_join(thread, NULL);
}
#else
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    work(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
#endif
