/* Built twice, with -DNAME=even and -DNAME=odd. */
#include "common.h"
#include <unistd.h>

void NAME(void) {
    usleep(1);
    NO_TAIL_CALL;
}
