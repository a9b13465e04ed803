/* Helpers of the test programs. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its own frame and its own name at any optimisation level. */
#define FRAME __attribute__((noipa))

/* After a call, stops the compiler from turning that call into a jump. */
#define NO_TAIL_CALL __asm__ volatile("")

#define CHECK(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), exit(99)))

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Burns CPU time, not wall time, so that a busy machine takes no samples away. */
static inline void spin(double seconds) {
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100000; i++) __asm__ volatile("");
}

/* Tells the test that the program has got this far. */
static inline void create_file(const char *name) {
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}
