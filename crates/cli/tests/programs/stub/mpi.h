/* A serial stand-in for MPI, as many codes ship one: its own handles, and no PMPI names. */
#define MPI_COMM_WORLD 0
#define MPI_INT 1
#define MPI_SUM 1

int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(int comm, int *rank);
int MPI_Allreduce(const void *in, void *out, int count, int type, int op, int comm);
int MPI_Finalize(void);
