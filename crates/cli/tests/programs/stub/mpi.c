#include "mpi.h"
#include <string.h>

int MPI_Init(int *argc, char ***argv) { return 0; }

int MPI_Comm_rank(int comm, int *rank) { return *rank = 0; }

int MPI_Allreduce(const void *in, void *out, int count, int type, int op, int comm) {
    memcpy(out, in, count * sizeof(int));
    return 0;
}

int MPI_Finalize(void) { return 0; }
