// Annotates itself with NVTX in every way, and reports a collective as NCCL does.
#include "common.h"
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static nvtxEventAttributes_t registered(nvtxDomainHandle_t domain, const char *text) {
    return (nvtxEventAttributes_t){
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, text),
    };
}

__attribute__((noinline)) static void ncclBroadcast(size_t bytes, int root) {
    struct arguments {
        uint64_t communicator;
        size_t bytes;
        int root;
    } arguments = {77, bytes, root};
    const nvtxPayloadSchemaEntry_t entries[] = {
        {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
        {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", .offset = offsetof(struct arguments, bytes)},
        {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "Root", .offset = offsetof(struct arguments, root)},
    };
    nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
        .entries = entries,
        .numEntries = 3,
        .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 1,
    };
    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    nvtxPayloadData_t payload = {nvtxPayloadSchemaRegister(domain, &schema), sizeof arguments, &arguments};
    nvtxEventAttributes_t attributes = registered(domain, "ncclBroadcast");
    attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    attributes.payload.ullValue = (uint64_t)&payload;
    nvtxDomainRangePushEx(domain, &attributes);
    usleep(1000);
    nvtxRangePopPayload(domain, &payload, 1);
}

static void *finish(void *range) {
    usleep(50000);
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void all_kinds(void) {
    for (int step = 0; step < 3; step++) {
        if (nvtxRangePushA("step") != 0 || nvtxRangePushW(L"lösen") != 1) exit(1);
        spin(0.05);
        if (nvtxRangePop() != 1) exit(1);
        ncclBroadcast(4000, 2); // a collective
        nvtxMarkA("done");
        nvtxRangePop();
    }
    if (nvtxRangePop() >= 0) exit(1);
    pthread_t thread;
    nvtxRangeId_t range = nvtxRangeStartA("across threads");
    pthread_create(&thread, NULL, finish, &range);
    pthread_join(thread, NULL);
    nvtxRangeStartA("never ended");
}

static void crossed(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t attributes = registered(domain, "inner");
    nvtxRangePushA("whole");
    nvtxRangePushA("outer");
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxRangePop();
    nvtxDomainRangePop(domain);
    if (!fork()) usleep(1000), exit(0);
    wait(NULL);
    nvtxRangePop();
}

int main(int count, char **words) {
    if (!strcmp(words[1], "all")) all_kinds();
    if (!strcmp(words[1], "crossed")) crossed();
    for (int step = 0; !strcmp(words[1], "numbered") && step < 100000; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}
