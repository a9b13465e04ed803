/* Every way in which ranks depend on each other, on 4 ranks. Tags count up from 1. */
#include "common.h"
#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define ONE(buffer) buffer, 1, MPI_INT
#define IGNORE MPI_STATUS_IGNORE

static int rank, next, previous, in[8], out[8];

static void messages(MPI_Comm reversed) {
    MPI_Request requests[3];
    MPI_Message message;
    int flag, index, to = 3 - next, from = 3 - previous;
    MPI_Sendrecv(ONE(out), next, 1, ONE(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    MPI_Sendrecv(ONE(out), MPI_PROC_NULL, 0, ONE(in), MPI_PROC_NULL, 0, WORLD, IGNORE);

    /* Small sends are done at once, and may share a handle. */
    MPI_Isend(ONE(out), to, 2, reversed, &requests[0]);
    MPI_Isend(ONE(out), to, 3, reversed, &requests[1]);
    MPI_Irecv(ONE(in), MPI_ANY_SOURCE, 2, reversed, &requests[2]);
    MPI_Waitany(1, &requests[2], &index, IGNORE);
    MPI_Probe(from, MPI_ANY_TAG, reversed, IGNORE);
    MPI_Mprobe(from, 3, reversed, &message, IGNORE);
    MPI_Imrecv(ONE(in), &message, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    MPI_Recv_init(ONE(in), previous, 4, WORLD, &requests[0]);
    MPI_Ssend_init(ONE(out), next, 4, WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        do MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE); while (!flag);
    }
    MPI_Wait(&requests[0], IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Irecv(ONE(in), previous, 5, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
}

static void collectives(void) {
    MPI_Request request;
    MPI_Comm half, inter, line, graph;
    MPI_Bcast(ONE(in), 2, WORLD);
    MPI_Ireduce(out, ONE(in), MPI_SUM, 1, WORLD, &request);
    MPI_Wait(&request, IGNORE);

    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPI_Bcast(ONE(in), rank % 2 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, inter);

    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 1}, 0, &line);
    MPI_Neighbor_alltoall(ONE(out), ONE(in), line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, (int[]){1}, 1, &next, (int[]){1},
                                   MPI_INFO_NULL, 0, &graph);
    MPI_Ineighbor_allgather(ONE(out), ONE(in), graph, &request);
    MPI_Wait(&request, IGNORE);
}

static void one_sided(MPI_Comm reversed) {
    MPI_Win window;
    MPI_Group all, source, target;
    int *memory, from = 3 - previous, to = 3 - next;
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Comm_group(reversed, &all);
    MPI_Group_incl(all, 1, &from, &source);
    MPI_Group_range_incl(all, 1, (int[][3]){{to, to, 1}}, &target);
    MPI_Win_post(source, 0, window);
    MPI_Win_start(target, 0, window);
    MPI_Put(ONE(out), to, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Barrier(reversed);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, window);
    MPI_Win_unlock(to, window);
    MPI_Win_free(&window);
}

static void version_4(void) {
#if MPI_VERSION >= 4
    MPI_Request requests[2];
    MPI_Isendrecv_c(ONE(out), next, 6, ONE(in), previous, 6, WORLD, &requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Precv_init(in, 2, 1, MPI_INT, previous, 7, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 2, 1, MPI_INT, next, 7, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready(0, requests[1]);
    MPI_Pready(1, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Request_free(&requests[0]);
#endif
}

int main(int argc, char **argv) {
    MPI_Comm reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % 4, previous = (rank + 3) % 4;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    messages(reversed);
    collectives();
    one_sided(reversed);
    version_4();
    MPI_Finalize();
}
