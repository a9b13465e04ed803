/* Calls each function once, as C or as C++. Most of them tempt a binding to make calls of its own.
 * binding.F90 makes the same calls. Two ranks. */
#include "common.h"
#include <mpi.h>

#ifdef __cplusplus
namespace halo {
#endif
FRAME void exchange(int peer) {
    int out = 5, in = 0;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_INT, peer, 7, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_INT, peer, 7, MPI_COMM_WORLD, &requests[1]);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    CHECK(in == 5);
}
#ifdef __cplusplus
}
using halo::exchange;
#endif

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(MPI_Wtime() >= 0);
    exchange(1 - rank);

    int sum = 1, out[2] = {1, 2}, in[2], counts[2] = {1, 1}, offsets[2] = {0, 1};
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == 2);
    MPI_Gatherv(out, 1, MPI_INT, in, counts, offsets, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Alltoallv(out, counts, offsets, MPI_INT, in, counts, offsets, MPI_INT, MPI_COMM_WORLD);
    CHECK(in[1] == rank + 1);

    MPI_Comm ring;
    int periodic = 1, position, left, right;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Cart_get(ring, 1, &size, &periodic, &position);
    MPI_Cart_rank(ring, &position, &left);
    MPI_Cart_shift(ring, 0, 1, &left, &right);
    CHECK(right == 1 - rank);
    MPI_Comm_set_name(ring, "ring");

    int key, found;
    void *value;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(ring, key, &sum);
    MPI_Comm_get_attr(ring, key, &value, &found);
    CHECK(found && value == &sum);
    MPI_Comm_delete_attr(ring, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&ring);
    return MPI_Finalize();
}
