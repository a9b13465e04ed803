/* A tour of the MPI interface on two ranks. Each rank lists the calls it makes in `called.RANK`. */
#include "common.h"
#include <mpi.h>

#define TRY(name, ...) (fputs("MPI_" #name "\n", called), MPI_##name(__VA_ARGS__))
#define CALL(name, ...) CHECK(TRY(name, __VA_ARGS__) == MPI_SUCCESS)
#define WAIT(request) CALL(Wait, &request, MPI_STATUS_IGNORE)
#define WORLD MPI_COMM_WORLD

/* For arguments that the standard calls insignificant. Reading through one of them crashes. */
#define BAD_ARRAY ((void *)8192)
#define BAD_TYPE ((MPI_Datatype)24)
#define BAD_COUNT 123456789

static FILE *called;
static int rank, peer, out[64], in[64];
static int counts[2] = {3, 3}, offsets[2] = {0, 3};
static MPI_Request request, requests[2];
static MPI_Status status, statuses[2];

static void point_to_point(void) {
    static char space[1024];
    void *detached;
    int flag, count;
    MPI_Message message;
    CALL(Buffer_attach, space, sizeof space);
    CALL(Bsend, out, 1, MPI_INT, peer, 1, WORLD);
    CALL(Probe, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CALL(Get_count, &status, MPI_INT, &count);
    CALL(Recv, in, count, MPI_INT, peer, 1, WORLD, &status);
    CALL(Buffer_detach, &detached, &count);

    CALL(Issend, out, 2, MPI_INT, peer, 2, WORLD, &request);
    CALL(Mprobe, peer, 2, WORLD, &message, &status);
    CALL(Mrecv, in, 2, MPI_INT, &message, &status);
    WAIT(request);

    CALL(Sendrecv, out, 4, MPI_INT, peer, 3, in, 4, MPI_INT, peer, 3, WORLD, &status);
    CALL(Sendrecv_replace, in, 8, MPI_INT, peer, 4, peer, 4, WORLD, &status);
    CALL(Send, out, 64, MPI_INT, MPI_PROC_NULL, 5, WORLD);

    CALL(Recv_init, in, 16, MPI_INT, peer, 6, WORLD, &requests[0]);
    CALL(Send_init, out, 16, MPI_INT, peer, 6, WORLD, &requests[1]);
    for (int round = 0; round < 3; round++) {
        CALL(Startall, 2, requests);
        CALL(Waitany, 2, requests, &count, &status);
        do CALL(Testall, 2, requests, &flag, statuses);
        while (!flag);
    }
    for (int i = 0; i < 2; i++) CALL(Request_free, &requests[i]);

    CALL(Irecv, in, 1, MPI_INT, peer, 99, WORLD, &request);
    CALL(Cancel, &request);
    CALL(Wait, &request, &status);
    CALL(Test_cancelled, &status, &flag);
    CHECK(flag);
}

static void collectives(void) {
    int byte_offsets[2] = {0, 32};
    MPI_Datatype types[2] = {MPI_DOUBLE, MPI_DOUBLE};
    CALL(Barrier, WORLD);
    CALL(Bcast, out, 5, MPI_INT, 0, WORLD);
    CALL(Reduce, out, in, 2, MPI_INT, MPI_SUM, 1, WORLD);
    CALL(Scan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    CALL(Exscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    CALL(Reduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    CALL(Reduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    CALL(Alltoall, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    CALL(Alltoallw, out, counts, byte_offsets, types, in, counts, byte_offsets, types, WORLD);
    CALL(Iallreduce, out, in, 7, MPI_INT, MPI_MAX, WORLD, &request);
    WAIT(request);
    CALL(Ibarrier, WORLD, &request);
    WAIT(request);
}

static void insignificant_arguments(void) {
    CALL(Allgather, MPI_IN_PLACE, BAD_COUNT, BAD_TYPE, in, 2, MPI_INT, WORLD);
    CALL(Alltoallv, MPI_IN_PLACE, BAD_ARRAY, BAD_ARRAY, BAD_TYPE, in, counts, offsets, MPI_INT,
         WORLD);
    if (rank == 0) {
        CALL(Gatherv, MPI_IN_PLACE, BAD_COUNT, BAD_TYPE, in, counts, offsets, MPI_INT, 0, WORLD);
        CALL(Scatterv, out, counts, offsets, MPI_INT, MPI_IN_PLACE, BAD_COUNT, BAD_TYPE, 0, WORLD);
    } else {
        CALL(Gatherv, out, 3, MPI_INT, BAD_ARRAY, BAD_ARRAY, BAD_ARRAY, BAD_TYPE, 0, WORLD);
        CALL(Scatterv, BAD_ARRAY, BAD_ARRAY, BAD_ARRAY, BAD_TYPE, in, 3, MPI_INT, 0, WORLD);
    }
}

static void failing_calls(void) {
    int size;
    CALL(Comm_set_errhandler, WORLD, MPI_ERRORS_RETURN);
    CALL(Comm_set_errhandler, MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(TRY(Ssend, out, 1, MPI_INT, 77, 0, WORLD) != MPI_SUCCESS);
    CHECK(TRY(Ssend, out, -1, MPI_INT, peer, 0, WORLD) != MPI_SUCCESS);
    CHECK(TRY(Ssend, out, 1, MPI_DATATYPE_NULL, peer, 0, WORLD) != MPI_SUCCESS);
    CHECK(TRY(Ssend, out, 1, MPI_INT, peer, 0, MPI_COMM_NULL) != MPI_SUCCESS);
    CHECK(TRY(Comm_size, WORLD, NULL) != MPI_SUCCESS);
    CHECK(TRY(Type_size, MPI_DATATYPE_NULL, &size) != MPI_SUCCESS);
#ifndef MPI_ABI /* MPICH's translation layer reads the array before anything checks it. */
    CHECK(TRY(Waitall, 2, NULL, statuses) != MPI_SUCCESS);
#endif
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    int size;
    return TRY(Comm_size, comm, &size);
}

static void communicators(void) {
    MPI_Comm copy, inter, merged, alone;
    MPI_Group all, own;
    int key, translated, zero = 0;
    CALL(Comm_idup, WORLD, &copy, &request);
    WAIT(request);
    CALL(Comm_create_keyval, MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    CALL(Comm_set_attr, copy, key, NULL);
    CALL(Comm_free, &copy);

    CALL(Comm_group, WORLD, &all);
    CALL(Group_incl, all, 1, &rank, &own);
    CALL(Group_translate_ranks, own, 1, &zero, all, &translated);
    CHECK(translated == rank);
    CALL(Comm_create_group, WORLD, own, 0, &alone);
    CALL(Group_free, &own);

    CALL(Intercomm_create, alone, 0, WORLD, peer, 8, &inter);
    CALL(Ibcast, out, 6, MPI_INT, rank == 0 ? MPI_ROOT : 0, inter, &request);
    WAIT(request);
    CALL(Intercomm_merge, inter, rank, &merged);
    CALL(Comm_free, &merged);
    CALL(Comm_free, &inter);
}

static void neighbourhoods(void) {
    MPI_Comm line, graph;
    int two = 2, open = 0, weight = 1;
    CALL(Cart_create, WORLD, 1, &two, &open, 0, &line);
    CALL(Neighbor_allgather, out, 3, MPI_INT, in, 3, MPI_INT, line);
    CALL(Dist_graph_create_adjacent, WORLD, 1, &peer, &weight, 1, &peer, &weight, MPI_INFO_NULL, 0,
         &graph);
    CALL(Neighbor_alltoall, out, 5, MPI_INT, in, 5, MPI_INT, graph);
    CALL(Ineighbor_alltoallv, out, counts, offsets, MPI_INT, in, counts, offsets, MPI_INT, graph,
         &request);
    WAIT(request);
}

/* The second type is likely to get the handle of the first, with another size. */
static void datatypes(void) {
    for (int blocks = 3; blocks <= 5; blocks += 2) {
        MPI_Datatype strided;
        int position = 0;
        CALL(Type_vector, blocks, 2, 4, MPI_INT, &strided);
        CALL(Type_commit, &strided);
        CALL(Pack, out, 1, strided, in, sizeof in, &position, WORLD);
        CALL(Isend, out, 1, strided, peer, 9, WORLD, &request);
        CALL(Type_free, &strided);
        CALL(Recv, in, 64, MPI_INT, peer, 9, WORLD, &status);
        WAIT(request);
    }
}

static void one_sided(void) {
    MPI_Win window;
    int *memory;
    CALL(Win_allocate, 64 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    CALL(Win_fence, 0, window);
    CALL(Put, out, 4, MPI_INT, peer, 0, 4, MPI_INT, window);
    CALL(Accumulate, out, 2, MPI_INT, peer, 8, 2, MPI_INT, MPI_SUM, window);
    CALL(Win_fence, MPI_MODE_NOSUCCEED, window);
    CALL(Win_lock, MPI_LOCK_SHARED, peer, 0, window);
    CALL(Rget, in, 3, MPI_INT, peer, 0, 3, MPI_INT, window, &request);
    WAIT(request);
    CALL(Fetch_and_op, out, in, MPI_INT, peer, 16, MPI_SUM, window);
    CALL(Win_unlock, peer, window);
    CALL(Win_free, &window);
}

/* MPI-IO is itself written in MPI calls, none of which are the program's. */
static void files(void) {
    MPI_File file;
    CALL(File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CALL(File_set_view, file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    CALL(File_write_at_all, file, 10 * rank, out, 10, MPI_INT, &status);
    CALL(File_read_at, file, 10 * rank, in, 6, MPI_INT, &status);
    CALL(File_close, &file);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void persistent_and_partitioned(void) {
    CALL(Allreduce_init, out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    CALL(Start, &request);
    WAIT(request);
    CALL(Request_free, &request);

    if (rank == 0) CALL(Psend_init, out, 4, 8, MPI_INT, 1, 10, WORLD, MPI_INFO_NULL, &request);
    else CALL(Precv_init, in, 4, 8, MPI_INT, 0, 10, WORLD, MPI_INFO_NULL, &request);
    CALL(Start, &request);
    if (rank == 0) CALL(Pready_range, 0, 3, request);
    WAIT(request);
    CALL(Request_free, &request);
}
#endif

#if MPI_VERSION >= 4
static void large_counts(void) {
    MPI_Count wide_counts[2] = {3, 3};
    MPI_Aint wide_offsets[2] = {0, 3};
    MPI_Datatype huge;
    CALL(Allgatherv_c, out, 3, MPI_INT, in, wide_counts, wide_offsets, MPI_INT, WORLD);
    CALL(Alltoallv_c, out, wide_counts, wide_offsets, MPI_INT, in, wide_counts, wide_offsets,
         MPI_INT, WORLD);
    CALL(Type_contiguous_c, 5000000000, MPI_BYTE, &huge);
    CALL(Type_free, &huge);
}
#endif

int main(int argc, char **argv) {
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    snprintf(name, sizeof name, "called.%d", rank);
    CHECK(called = fopen(name, "w"));
    fputs("MPI_Init\nMPI_Comm_rank\n", called);

    point_to_point();
    collectives();
    insignificant_arguments();
    communicators();
    neighbourhoods();
    datatypes();
    one_sided();
    files();
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    persistent_and_partitioned();
#endif
#if MPI_VERSION >= 4
    large_counts();
#endif
    failing_calls();

    /* Left out of the list, since these are not recorded. */
    int major, minor;
    MPI_Get_version(&major, &minor);
    CALL(Finalize);
}
