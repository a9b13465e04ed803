// A CUPTI client that writes all it is told to $CAPTURE, for stand_in.c to replay without a GPU.
// It begins when the program calls cudaProfilerStart.
#include "capture.h"
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cupti.h>
#include <mutex>
#include <string>
#include <unistd.h>

static FILE *file;
static std::mutex lock;
static CUpti_SubscriberHandle subscriber;

static uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void put(frame header, std::string bytes = "") {
    std::lock_guard<std::mutex> guard(lock);
    bytes.resize((bytes.size() + 7) / 8 * 8);
    header.bytes = bytes.size();
    header.nanoseconds = now();
    fwrite(&header, sizeof header, 1, file);
    fwrite(bytes.data(), 1, bytes.size(), file);
}

static void on_call(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *untyped) {
    static std::atomic<bool> has_begun;
    if (!has_begun) {
        if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || id != CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000) return;
        for (auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL})
            cuptiActivityEnable(kind);
        has_begun = true;
    }
    static std::atomic<uint32_t> threads;
    static thread_local uint32_t thread = threads++;
    auto data = (const CUpti_CallbackData *)untyped;
    frame call = {CALL, 0, 0, domain, id, data->callbackSite, data->correlationId, 0, thread};
    std::string name = data->functionName;
    auto has = [&](const char *part) { return name.find(part) != name.npos; };
    if (call.is_exit && !has("GetError")) call.result = *(uint32_t *)data->functionReturnValue;
    int stream = has("StreamSync") || has("StreamQuery") || has("StreamWaitEvent") ? 0
                 : has("EventRecord") || has("GraphLaunch")                         ? 1
                                                                                    : -1;
    if (stream >= 0 || has("alloc") || has("Alloc") || has("EventSync"))
        memcpy(call.arguments, data->functionParams, sizeof call.arguments);
    if (stream >= 0 && call.is_exit)
        cuptiGetStreamIdEx(data->context, (CUstream)call.arguments[stream], 0, &call.streams[stream]);
    put(call);
}

static void requested(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = (uint8_t *)malloc(*bytes = 128 * 1024);
    *most_records = 0;
}

static void completed(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used) {
    CUpti_Activity *record = nullptr;
    for (bool has_record = !cuptiActivityGetNextRecord(buffer, used, &record); has_record;) {
        CUpti_Activity *start = record;
        has_record = !cuptiActivityGetNextRecord(buffer, used, &record);
        std::string bytes((char *)start, has_record ? (char *)record : (char *)buffer + used);
        frame header = {RECORD, 0, (uint32_t)bytes.size()};
        if (start->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            bytes += ((CUpti_ActivityKernel10 *)start)->name;
        put(header, bytes + '\0');
    }
    put({BUFFER_END});
    free(buffer);
}

extern "C" int InitializeInjection() {
    file = fopen(getenv("CAPTURE"), "w");
    cuptiSubscribe(&subscriber, on_call, nullptr);
    for (auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
        for (uint32_t id = 1; id < 2048; id++) {
            const char *name = nullptr;
            if (cuptiGetCallbackName(domain, id, &name) || !name) continue;
            put({FUNCTION, 0, 0, domain, id}, name + std::string(1, '\0'));
            // These come by the thousand, and parlens does not ask for them.
            if (!strstr(name, "Get") && !strstr(name, "Attribute")) cuptiEnableCallback(1, subscriber, domain, id);
        }
    }
    cuptiActivityRegisterTimestampCallback(now);
    cuptiActivityRegisterCallbacks(requested, completed);
    atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), fflush(file); });
    return 1;
}
