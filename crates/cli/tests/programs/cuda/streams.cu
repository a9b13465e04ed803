// Kernels of known length on two streams, copies, a graph and NVTX ranges. As a shared library,
// it lets torch.profiler see the same work.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

extern "C" cudaError_t cudaProfilerStart();

#define CHECK(call) \
    if (cudaError_t error = (call)) exit(fprintf(stderr, #call ": %s\n", cudaGetErrorName(error)) > 0)

constexpr long MILLISECOND = 1000000;
constexpr size_t COUNT = 1 << 22, BYTES = COUNT * sizeof(float);

__device__ void spin(long nanoseconds) {
    long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

__global__ void slow() { spin(4 * MILLISECOND); }
__global__ void quick() { spin(MILLISECOND); }
__global__ void in_graph() { spin(MILLISECOND / 2); }
__global__ void empty() {}

template <typename T> __global__ void add(T *values, T amount) {
    values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

static cudaStream_t first, second;
static float *on_device, *pinned;
static cudaGraphExec_t graph;

extern "C" __attribute__((noinline)) void prepare() {
    CHECK(cudaMalloc(&on_device, BYTES));
    CHECK(cudaMallocHost(&pinned, BYTES));
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < 3; node++) in_graph<<<1, 1, 0, first>>>();
    CHECK(cudaStreamEndCapture(first, &captured));
    CHECK(cudaGraphInstantiate(&graph, captured, 0));
}

__attribute__((noinline)) static void overlap() {
    nvtxRangePushA("overlap");
    slow<<<1, 1, 0, first>>>();
    quick<<<2, 32, 0, second>>>();
    CHECK(cudaMemcpyAsync(pinned, on_device, BYTES, cudaMemcpyDeviceToHost, second));
    CHECK(cudaStreamSynchronize(second));
    while (cudaStreamQuery(first) == cudaErrorNotReady) usleep(500);
    nvtxRangePop();
}

extern "C" __attribute__((noinline)) void planted() {
    CHECK(cudaMemset(on_device, 0, BYTES));
    for (int step = 0; step < 5; step++) {
        add<<<COUNT / 256, 256>>>(on_device, 1.0f);
        overlap();
    }
    cudaEvent_t done;
    CHECK(cudaEventCreate(&done));
    for (int step = 0; step < 2; step++) CHECK(cudaGraphLaunch(graph, first));
    CHECK(cudaEventRecord(done, first));
    CHECK(cudaStreamWaitEvent(second, done));
    CHECK(cudaEventSynchronize(done));
    float last;
    CHECK(cudaMemcpy(&last, on_device + COUNT - 1, sizeof last, cudaMemcpyDeviceToHost));
    if (last != 5) exit(1);
}

extern "C" __attribute__((noinline)) void flood(int launches) {
    for (int launch = 0; launch < launches; launch++) empty<<<1, 1, 0, first>>>();
    CHECK(cudaStreamSynchronize(first));
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    CHECK(cudaFree(0));
    CHECK(cudaProfilerStart());
    prepare();
    planted();
    if (!strcmp(mode, "flood")) flood(atoi(words[2]));
    if (!strcmp(mode, "reset")) {
        CHECK(cudaDeviceReset());
        prepare();
        planted();
    }
    if (!strcmp(mode, "_exit")) _exit(0);
    if (!strcmp(mode, "killed")) {
        sleep(1);
        raise(SIGKILL);
    }
}
