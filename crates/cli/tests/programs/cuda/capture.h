// A file of what CUPTI told a client on a real GPU: frames, each followed by its bytes.
#include <stdint.h>

enum { FUNCTION, CALL, RECORD, BUFFER_END };

struct frame {
    uint32_t type;
    // A FUNCTION has its name. A RECORD has `record_bytes` as CUPTI wrote them, then the name that they point to.
    uint32_t bytes, record_bytes;
    uint32_t domain, id, is_exit, correlation, result, thread;
    // CUPTI's numbers for those of the two arguments that are streams.
    uint32_t streams[2];
    uint64_t arguments[2];
    uint64_t nanoseconds;
};
