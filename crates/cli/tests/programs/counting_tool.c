/* A PMPI tool for Open MPI that counts calls and messages on its own, to check ours against.
 * Each process writes lines of `NAME NUMBER` to `counted.PID`. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

/* How the arguments begin: (buffer, count, type, destination) or (in, out, count, type). */
enum { OTHER, SENDS, REDUCES };

/* X(C name, Fortran name, kind) */
#define FUNCTIONS(X) \
    X(Send, send, SENDS) X(Ssend, ssend, SENDS) X(Isend, isend, SENDS) X(Issend, issend, SENDS) \
    X(Sendrecv, sendrecv, SENDS) X(Sendrecv_replace, sendrecv_replace, SENDS) \
    X(Allreduce, allreduce, REDUCES) X(Recv, recv, OTHER) X(Irecv, irecv, OTHER) \
    X(Iprobe, iprobe, OTHER) X(Test, test, OTHER) X(Testany, testany, OTHER) X(Wait, wait, OTHER) \
    X(Waitall, waitall, OTHER) X(Waitany, waitany, OTHER) X(Barrier, barrier, OTHER) \
    X(Bcast, bcast, OTHER) X(Reduce, reduce, OTHER) X(Gather, gather, OTHER) X(Scan, scan, OTHER) \
    X(Allgather, allgather, OTHER) X(Alltoall, alltoall, OTHER) X(Alltoallv, alltoallv, OTHER) \
    X(Comm_split, comm_split, OTHER) X(Comm_free, comm_free, OTHER) X(Finalize, finalize, OTHER)

/* Every argument is one word, and none of the functions has more than 13: one shape fits all. */
#define PARAMETERS \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, \
        long l, long m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

static long messages, bytes, reduced_bytes;

static long size_of(int count, MPI_Datatype type) {
    int size;
    PMPI_Type_size(type, &size);
    return (long)count * size;
}

static void count_message(int count, MPI_Datatype type, int destination) {
    if (destination == MPI_PROC_NULL) return;
    messages++;
    bytes += size_of(count, type);
}

/* The assembler names get round mpi.h's prototypes. Fortran's library is absent from C programs. */
#define WRAP(Name, name, kind) \
    static long calls_##name; \
    int real_##name(PARAMETERS) __asm__("PMPI_" #Name); \
    int wrap_##name(PARAMETERS) __asm__("MPI_" #Name); \
    int wrap_##name(PARAMETERS) { \
        calls_##name++; \
        if (kind == SENDS) count_message(b, (MPI_Datatype)c, d); \
        if (kind == REDUCES) reduced_bytes += size_of(c, (MPI_Datatype)d); \
        return real_##name(ARGUMENTS); \
    } \
    void pmpi_##name##_(PARAMETERS) __attribute__((weak)); \
    void mpi_##name##_(PARAMETERS) { \
        calls_##name++; \
        if (kind == SENDS) count_message(*(int *)b, PMPI_Type_f2c(*(int *)c), *(int *)d); \
        if (kind == REDUCES) reduced_bytes += size_of(*(int *)c, PMPI_Type_f2c(*(int *)d)); \
        pmpi_##name##_(ARGUMENTS); \
    }
FUNCTIONS(WRAP)

__attribute__((destructor)) static void write_counts(void) {
    char name[32];
    snprintf(name, sizeof name, "counted.%d", getpid());
    FILE *file = calls_finalize ? fopen(name, "w") : NULL;
    if (!file) return;
#define PRINT(Name, name, kind) fprintf(file, "MPI_" #Name " %ld\n", calls_##name);
    FUNCTIONS(PRINT)
    fprintf(file, "messages %ld\nbytes %ld\nreduced %ld\n", messages, bytes, reduced_bytes);
    fclose(file);
}
