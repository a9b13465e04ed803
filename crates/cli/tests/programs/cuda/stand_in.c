// Stands in for CUPTI, on its real headers: tells its client what capture.cpp was told on a GPU,
// at the same times. It prints the name and nanoseconds of each kernel.
//
// $VERSION, $DROPPED and $UNFINISHED make it another CUPTI, or one that has lost something.
#include "stand_in.h"
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EACH(frame) \
    for (struct frame *frame = frames; (char *)frame < end; frame = (void *)((char *)(frame + 1) + frame->bytes))

static struct frame *frames;
static char *end;
static uint64_t first_call, began, client_began;
static double client_rate;
static const char *names[3][2048];
static char is_wanted[3][2048], was_enabled[64];
static CUpti_CallbackFunc on_call;
static CUpti_TimestampCallbackFunc client_clock;
static CUpti_BuffersCallbackRequestFunc requested;
static CUpti_BuffersCallbackCompleteFunc completed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local const struct frame *current;
static int is_over;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

static void sleep_until(uint64_t time) {
    struct timespec until = {time / 1000000000, time % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL)) {}
}

static long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

__attribute__((constructor)) static void load(void) {
    FILE *file = fopen(getenv("CAPTURE"), "r");
    frames = malloc(1 << 24);
    end = (char *)frames + fread(frames, 1, 1 << 24, file);
    EACH(frame) {
        if (frame->type == FUNCTION) names[frame->domain][frame->id] = (char *)(frame + 1);
        if (frame->type == CALL && !first_call) first_call = frame->nanoseconds;
    }
}

// Both clocks, read as nearly at once as a few tries allow.
static void read_clocks(uint64_t *own, uint64_t *client) {
    for (uint64_t attempt = 0, best = -1; attempt < 20; attempt++) {
        uint64_t before = now(), reading = client_clock ? client_clock() : 0, width = now() - before;
        if (width < best) best = width, *own = before + width / 2, *client = reading;
    }
}

void stand_in_begin(void) {
    uint64_t own, client;
    read_clocks(&own, &client);
    sleep_until(own + 50000000);
    read_clocks(&began, &client_began);
    client_rate = (double)(client_began - client) / (began - own);
}

void stand_in_play(uint32_t thread) {
    EACH(frame) {
        if (frame->type != CALL || frame->thread != thread) continue;
        while (now() - began < frame->nanoseconds - first_call) {}
        if (!on_call || !is_wanted[frame->domain][frame->id]) continue;
        current = frame;
        CUpti_CallbackData data = {
            .callbackSite = frame->is_exit,
            .functionName = names[frame->domain][frame->id],
            .functionParams = frame->arguments,
            .functionReturnValue = &frame->result,
            .symbolName = "kernel",
            .context = (CUcontext)frames,
            .correlationId = frame->correlation,
        };
        on_call(NULL, frame->domain, frame->id, &data);
    }
}

void stand_in_end(void) { is_over = 1; }

static uint64_t on_client_clock(uint64_t time) {
    return client_began + (int64_t)((int64_t)(time - first_call) * client_rate);
}

// Each record comes after its length, for cuptiActivityGetNextRecord.
static size_t append(uint8_t *buffer, const struct frame *frame) {
    *(uint64_t *)buffer = frame->record_bytes;
    CUpti_Activity *record = memcpy(buffer + 8, frame + 1, frame->record_bytes);
    const char *name = (char *)(frame + 1) + frame->record_bytes;
    if (!was_enabled[record->kind]) return 0;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        CUpti_ActivityKernel10 *kernel = (void *)record;
        printf("%s %lu\n", name, kernel->end - kernel->start);
        kernel->name = name;
        kernel->start = on_client_clock(kernel->start), kernel->end = on_client_clock(kernel->end);
        if (getenv("UNFINISHED") && !strcmp(name, getenv("UNFINISHED"))) kernel->start = kernel->end = 0;
    } else {
        CUpti_ActivityMemcpy6 *copy = (void *)record;
        copy->start = on_client_clock(copy->start), copy->end = on_client_clock(copy->end);
    }
    return 8 + frame->record_bytes;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    static int has_flushed;
    pthread_mutex_lock(&lock);
    if (is_over && !has_flushed++) {
        // CUPTI reads the client's clock as it converts times, so that must still be the same clock.
        if (client_clock() - client_began > 1e12) abort();
        uint8_t *buffer = NULL;
        size_t size = 0, most_records, used = 0;
        EACH(frame) {
            if (buffer && (frame->type == BUFFER_END || used + 8 + frame->record_bytes > size)) {
                completed(NULL, 0, buffer, size, used);
                buffer = NULL, used = 0;
            }
            if (frame->type != RECORD) continue;
            if (!buffer) requested(&buffer, &size, &most_records);
            used += append(buffer + used, frame);
        }
        fflush(stdout);
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + ((uint64_t *)*record)[-1] : buffer;
    if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)(next + 8);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    static int has_told;
    *dropped = has_told++ ? 0 : setting("DROPPED", 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (on_call) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    on_call = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    on_call = NULL;
    memset(is_wanted, 0, sizeof is_wanted);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (id >= 2048 || !names[domain][id]) return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[domain][id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t is_own, uint32_t *number) {
    *number = current->streams[current->arguments[1] == (uint64_t)stream && current->streams[1]];
    return CUPTI_SUCCESS;
}

#define SUCCEEDS(effect) { return (void)(effect), CUPTI_SUCCESS; }

CUptiResult cuptiGetVersion(uint32_t *version) SUCCEEDS(*version = setting("VERSION", CUPTI_API_VERSION))
CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device) SUCCEEDS(*device = 0)
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) SUCCEEDS(was_enabled[kind] = 1)
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) SUCCEEDS(kind)
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) SUCCEEDS(client_clock = clock)
CUptiResult cuptiEnableCallback(uint32_t wanted, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) SUCCEEDS(is_wanted[domain][id] = wanted)
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
    SUCCEEDS((requested = request, completed = complete))
CUptiResult cuptiGetResultString(CUptiResult result, const char **name)
    SUCCEEDS(*name = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" : "?")
