#include "capture.h"

void stand_in_begin(void);
// Makes the calls that one thread of the capture made.
void stand_in_play(uint32_t thread);
// The next flush delivers all the buffers.
void stand_in_end(void);
