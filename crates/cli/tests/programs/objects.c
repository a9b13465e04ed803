/* Objects whose identity or size is easy to get wrong. Run on two ranks. */
#include "common.h"
#include <mpi.h>

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    MPI_Barrier(comm);
    NO_TAIL_CALL;
    return MPI_SUCCESS;
}

int main(int argc, char **argv) {
    MPI_Comm shared, own;
    MPI_File file;
    int key;
    char bytes[1000];
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &shared);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(shared, key, NULL);
    MPI_Comm_free(&shared);

    MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Bcast(bytes, 1, MPI_CHAR, 0, own);
    CHECK(MPI_File_open(own, "short", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_read(file, bytes, sizeof bytes, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
