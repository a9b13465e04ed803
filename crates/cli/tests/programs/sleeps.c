/* Computes and sleeps by turns, so that a sample is always about to be due, and fails if any sleep
 * ends early. Then waits 0.3 s on a condition, and 0.3 s in a way that no wrapper can see. */
#include "common.h"
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

FRAME void doze(void) {
    spin(0.001);
    CHECK(nanosleep(&(struct timespec){0, 2000000}, NULL) == 0);
    spin(0.001);
    CHECK(poll(NULL, 0, 1) == 0);
    spin(0.001);
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 1000}) == 0);
}

FRAME void await(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    double end = seconds_on(CLOCK_REALTIME) + 0.3;
    struct timespec deadline = {end, (end - (long)end) * 1e9};
    pthread_mutex_lock(&mutex);
    CHECK(pthread_cond_timedwait(&never, &mutex, &deadline) == ETIMEDOUT);
}

int main(void) {
    for (int round = 0; round < 100; round++) doze();
    await();
    CHECK(syscall(SYS_nanosleep, &(struct timespec){0, 300000000}, NULL) == 0);
    CHECK(read(-1, NULL, 0) == -1 && errno == EBADF);
}
