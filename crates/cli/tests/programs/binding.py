"""The communication of binding.c, through mpi4py. Two ranks."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.Get_rank()
peer = 1 - rank

sent, received = array("i", [5]), array("i", [0])
MPI.Request.Waitall([world.Irecv(received, peer, 7), world.Isend(sent, peer, 7)])
assert received[0] == 5

total = array("i", [1])
world.Allreduce(MPI.IN_PLACE, total)
assert total[0] == 2

sent, received = array("i", [1, 2]), array("i", [0, 0])
world.Alltoallv([sent, [1, 1]], [received, [1, 1]])
assert received[1] == rank + 1

ring = world.Create_cart([2], periods=[True])
assert ring.Shift(0, 1) == (peer, peer)
ring.Free()
