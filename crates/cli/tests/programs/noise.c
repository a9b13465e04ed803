/* Makes MPI calls whose arguments do not compress below 3 bytes a call. Given two file names, it
 * first creates one and waits for the other. Usage: noise CALLS [CREATE AWAIT] */
#include "common.h"
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char data[1024];
    MPI_Init(&argc, &argv);
    if (argc > 3) {
        create_file(argv[2]);
        while (access(argv[3], F_OK) != 0) usleep(10000);
    }
    for (long call = atol(argv[1]); call > 0; call--)
        MPI_Send(data, rand() % 1024, MPI_CHAR, MPI_PROC_NULL, rand() % 32768, MPI_COMM_WORLD);
    puts("done");
    return MPI_Finalize();
}
