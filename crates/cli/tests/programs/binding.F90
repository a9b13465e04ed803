! The calls of binding.c. Build with -DMPIF_H, -DUSE_MPI or -DMPI_F08.
#ifdef MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module halo
#if defined(MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#else
  include 'mpif.h'
#endif
contains
  subroutine exchange(peer)
    integer :: peer, error
    integer, asynchronous :: sent, received
    HANDLE(MPI_Request) :: requests(2)
    sent = 5
    call MPI_Irecv(received, 1, MPI_INTEGER, peer, 7, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(sent, 1, MPI_INTEGER, peer, 7, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    if (received /= 5) error stop 'exchange'
  end subroutine
end module

program binding
  use halo
  implicit none
  integer :: error, rank, ranks, total, left, right, key
  integer :: sent(2) = [1, 2], received(2), counts(2) = 1, offsets(2) = [0, 1], dims(1), coords(1)
  integer(MPI_ADDRESS_KIND) :: attribute = 42, stored, state = 0
  logical :: periodic(1) = .true., found
  HANDLE(MPI_Comm) :: ring

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (MPI_Wtime() < 0) error stop 'clock'
  call exchange(1 - rank)

  total = 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (total /= 2) error stop 'sum'
  call MPI_Gatherv(sent, 1, MPI_INTEGER, received, counts, offsets, MPI_INTEGER, 0, &
                   MPI_COMM_WORLD, error)
  call MPI_Alltoallv(sent, counts, offsets, MPI_INTEGER, received, counts, offsets, MPI_INTEGER, &
                     MPI_COMM_WORLD, error)
  if (received(2) /= rank + 1) error stop 'all to all'

  dims = ranks
  call MPI_Cart_create(MPI_COMM_WORLD, 1, dims, periodic, .false., ring, error)
  call MPI_Cart_get(ring, 1, dims, periodic, coords, error)
  call MPI_Cart_rank(ring, coords, left, error)
  call MPI_Cart_shift(ring, 0, 1, left, right, error)
  if (right /= 1 - rank) error stop 'ring'
  call MPI_Comm_set_name(ring, 'ring', error)

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, state, error)
  call MPI_Comm_set_attr(ring, key, attribute, error)
  call MPI_Comm_get_attr(ring, key, stored, found, error)
  if (.not. found .or. stored /= 42) error stop 'attribute'
  call MPI_Comm_delete_attr(ring, key, error)
  call MPI_Comm_free_keyval(key, error)
  call MPI_Comm_free(ring, error)
  call MPI_Finalize(error)
end program
