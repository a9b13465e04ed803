/* Correct programs that a recorder inside them could easily break. Usage: hostile CASE */
#define _GNU_SOURCE
#include "common.h"
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *compute(void *result) {
    spin(0.05);
    return result;
}

/* The thread has no cancellation point, so it must run to its end. */
static void pending_cancellation(void) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, compute, &thread) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &thread);
}

static void *fill_the_stack(void *nothing) {
    volatile char filler[9000];
    memset((char *)filler, 1, sizeof filler);
    usleep(1);
    spin(0.05);
    return filler[0] ? nothing : NULL;
}

static void small_thread_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 16384) == 0);
    CHECK(pthread_create(&thread, &attributes, fill_the_stack, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void small_signal_stack(void) {
    char *guard = mmap(NULL, 4096 + 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, 4096, PROT_NONE) == 0);
    sigaltstack(&(stack_t){.ss_sp = guard + 4096, .ss_size = 8192}, NULL);
    spin(0.1);
}

static void use_a_megabyte(int signal) {
    volatile char filler[1 << 20];
    for (size_t i = sizeof filler; i-- > 0;) filler[i] = signal;
}

static void large_handler(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_a_megabyte, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void waiting_for_the_sampling_signal(void) {
    sigset_t set;
    CHECK(!sigemptyset(&set) && !sigaddset(&set, SIGURG) && !sigprocmask(SIG_BLOCK, &set, NULL));
    spin(0.05);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){0}) == -1);
    kill(getpid(), SIGURG);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 5}) == SIGURG);
}

static void *nothing(void *result) { return result; }

static void taking_the_lowest_descriptor(void) {
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0);
        for (volatile int delay = 0; delay < i * 200; delay++) {}
        CHECK(dup2(2, 3) == 3 && pthread_join(thread, NULL) == 0 && close(3) == 0);
    }
}

static sigjmp_buf target;

static void jump(int signal) { siglongjmp(target, signal); }

static void jumping_out_of_the_recorder(void) {
    static volatile int jumps;
    signal(SIGALRM, jump);
    sigsetjmp(target, 1);
    if (jumps++ < 100)
        for (ualarm(1000, 0);;) poll(NULL, 0, 0);
}

static void fork_without_handlers(void) {
    pid_t child = _Fork();
    if (child == 0) {
        usleep(1000);
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv) {
#define CASE(name) if (argc > 1 && strcmp(argv[1], #name) == 0) name(); else
    CASE(pending_cancellation)
    CASE(small_thread_stack)
    CASE(small_signal_stack)
    CASE(large_handler)
    CASE(waiting_for_the_sampling_signal)
    CASE(taking_the_lowest_descriptor)
    CASE(jumping_out_of_the_recorder)
    CASE(fork_without_handlers)
    return 2;
    /* Recording must have gone on. */
    for (int i = 0; i < 3; i++) sleep(0);
    return 0;
}
