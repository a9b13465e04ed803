// Writes a capture of an invented run, with round numbers, two GPUs, and work that overlaps in one
// stream or is reported late.
#include "capture.h"
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <stdio.h>
#include <string.h>

#define MS(milliseconds) ((uint64_t)(1e9 + (milliseconds) * 1e6))
#define RUNTIME CUPTI_CB_DOMAIN_RUNTIME_API
#define DRIVER CUPTI_CB_DOMAIN_DRIVER_API

enum { MALLOC = 1, LAUNCH, COPY, QUERY, SYNCHRONIZE, GET_DEVICE, GRAPH_LAUNCH };

static void put(struct frame frame, const void *record, const char *name) {
    char bytes[1024] = {0};
    memcpy(bytes, record, frame.record_bytes);
    strcpy(bytes + frame.record_bytes, name);
    frame.bytes = (frame.record_bytes + strlen(name) + 8) / 8 * 8;
    fwrite(&frame, sizeof frame, 1, stdout);
    fwrite(bytes, 1, frame.bytes, stdout);
}

static void edge(struct frame call, uint32_t is_exit, double at) {
    call.type = CALL, call.is_exit = is_exit, call.nanoseconds = MS(at);
    put(call, "", "");
}

static void call(uint32_t id, uint32_t correlation, double from, double until, struct frame details) {
    details.domain = RUNTIME, details.id = id, details.correlation = correlation;
    edge(details, 0, from);
    struct frame inner = {.domain = DRIVER, .id = LAUNCH, .correlation = correlation, .thread = details.thread};
    if (id == LAUNCH) edge(inner, 0, from), edge(inner, 1, from);
    edge(details, 1, until);
}

static void kernel(const char *name, uint32_t correlation, uint32_t device, uint32_t stream, double from, double until) {
    CUpti_ActivityKernel10 record = {
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .correlationId = correlation, .start = MS(from),
        .end = MS(until), .deviceId = device, .streamId = stream, .gridX = 2, .gridY = 3, .gridZ = 4, .blockX = 32,
        .blockY = 5, .blockZ = 6, .registersPerThread = 40, .staticSharedMemory = 1000, .dynamicSharedMemory = 24,
        .localMemoryPerThread = 16, .graphId = correlation == 7 ? 9 : 0};
    put((struct frame){RECORD, .record_bytes = sizeof record}, &record, name);
}

int main(void) {
    const char *names[] = {"", "cudaMalloc_v3020", "cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020",
                           "cudaStreamQuery_v3020", "cudaStreamSynchronize_ptsz_v7000", "cudaGetDevice_v3020",
                           "cudaGraphLaunch_v10000"};
    for (uint32_t id = MALLOC; id <= GRAPH_LAUNCH; id++) put((struct frame){FUNCTION, .domain = RUNTIME, .id = id}, "", names[id]);
    put((struct frame){FUNCTION, .domain = DRIVER, .id = LAUNCH}, "", "cuLaunchKernel");

    struct frame plain = {0}, on_stream = {.arguments = {0x5000}, .streams = {7}};
    call(MALLOC, 1, 0, 1, (struct frame){.arguments = {0x1000, 4096}});
    call(MALLOC, 2, 1, 2, (struct frame){.arguments = {0x1000, 1ul << 50}, .result = 2});
    call(LAUNCH, 3, 2, 3, plain);
    call(LAUNCH, 4, 3, 4, (struct frame){.thread = 1});
    call(COPY, 5, 4, 5, plain);
    call(COPY, 6, 5, 6, plain);
    call(GRAPH_LAUNCH, 7, 6, 7, (struct frame){.arguments = {0x9000, 0x5000}, .streams = {0, 7}});
    call(GET_DEVICE, 8, 7, 7, plain);
    on_stream.result = 600;
    for (int poll = 0; poll < 100; poll++) call(QUERY, 10 + poll, 8, 8, on_stream);
    on_stream.result = 0;
    call(SYNCHRONIZE, 200, 9, 100, on_stream);

    // GPU 0 has kernels from 10 to 50 ms and from 60 to 80 ms, and a copy from 40 to 55 ms.
    kernel("_Z5solveIfEvPT_", 7, 0, 7, 60, 70);
    kernel("_Z5solveIfEvPT_", 7, 0, 7, 70, 80);
    put((struct frame){BUFFER_END}, "", "");
    kernel("_Z5solveIfEvPT_", 3, 0, 7, 10, 40);
    kernel("plain_name", 4, 0, 7, 30, 50);
    kernel("unlaunched", 999, 1, 3, 20, 21);
    CUpti_ActivityMemcpy6 copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, .bytes = 5000, .start = MS(40), .end = MS(55), .streamId = 8, .correlationId = 5};
    put((struct frame){RECORD, .record_bytes = sizeof copy}, &copy, "");
    CUpti_ActivityMemcpyPtoP4 peer = {CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = 7000,
        .start = MS(30), .end = MS(32), .deviceId = 1, .streamId = 3, .srcDeviceId = 1, .correlationId = 6};
    put((struct frame){RECORD, .record_bytes = sizeof peer}, &peer, "");
    put((struct frame){BUFFER_END}, "", "");
}
