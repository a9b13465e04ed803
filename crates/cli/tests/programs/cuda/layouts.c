// Prints where one release's headers put each field and constant that parlens reads.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <stddef.h>
#include <stdio.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel;
#elif CUPTI_API_VERSION >= 19
typedef CUpti_ActivityKernel9 kernel;
#else
typedef CUpti_ActivityKernel8 kernel;
#endif
#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityMemcpy6 copy;
#else
typedef CUpti_ActivityMemcpy5 copy;
#endif
typedef CUpti_ActivityMemset4 fill;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy;
typedef CUpti_CallbackData call;

#define FIELD(type, field) printf(#type "." #field " %zu+%zu\n", offsetof(type, field), sizeof((type *)0)->field);
#define WORK(type) \
    FIELD(type, start) FIELD(type, end) FIELD(type, deviceId) FIELD(type, streamId) FIELD(type, correlationId)
#define COPY(type) WORK(type) FIELD(type, copyKind) FIELD(type, srcKind) FIELD(type, dstKind) FIELD(type, bytes)
#define CONSTANT(name) printf(#name " %d\n", CUPTI_##name);

int main(void) {
    WORK(kernel) FIELD(kernel, registersPerThread) FIELD(kernel, gridX) FIELD(kernel, blockZ)
    FIELD(kernel, staticSharedMemory) FIELD(kernel, dynamicSharedMemory) FIELD(kernel, localMemoryPerThread)
    FIELD(kernel, name) FIELD(kernel, graphId)
    COPY(copy) COPY(peer_copy) WORK(fill) FIELD(fill, bytes)
    FIELD(call, callbackSite) FIELD(call, functionParams) FIELD(call, functionReturnValue)
    FIELD(call, symbolName) FIELD(call, context) FIELD(call, correlationId)
    CONSTANT(ACTIVITY_KIND_MEMCPY) CONSTANT(ACTIVITY_KIND_MEMSET) CONSTANT(ACTIVITY_KIND_MEMCPY2)
    CONSTANT(ACTIVITY_KIND_CONCURRENT_KERNEL) CONSTANT(ACTIVITY_MEMCPY_KIND_PTOP)
}
