/* Things that programs do and that break tools. The argument picks one. Every `mark` is one call of
 * usleep, which the test counts. */
#define _GNU_SOURCE
#include "common.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void mark(int times) {
    while (times--) CHECK(usleep(1) == 0);
}

static void forks(void) {
    mark(5);
    for (int child = 0; child < 4; child++) {
        int status;
        if (fork() == 0) {
            mark(10);
            spin(0.02);
            (child % 2 ? exit : _exit)(7);
        }
        CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    mark(5);
}

/* A sample that is pending across the exec must not kill the new program. */
static void execs(char **environment) {
    mark(5);
    spin(0.05);
    execve("/proc/self/exe", (char *[]){"awkward", "after_exec", NULL}, environment);
    CHECK(!"exec returned");
}

static void after_exec(void) {
    spin(0.05);
    mark(7);
}

/* The file takes over every low descriptor, so a write to a stale one would land in it. */
static void closes_descriptors(void) {
    struct stat file;
    mark(5);
    closefrom(3);
    CHECK(open("own", O_CREAT | O_WRONLY, 0600) == 3);
    for (int descriptor = 4; descriptor < 1000; descriptor++) CHECK(dup(3) == descriptor);
    spin(0.1);
    mark(5);
    for (int descriptor = 3; descriptor < 1000; descriptor++)
        CHECK(fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == 0);
}

static void *short_thread(void *leave_by_exit) {
    mark(1);
    if (leave_by_exit) pthread_exit(NULL);
    return NULL;
}

static void short_threads(void) {
    for (int batch = 0; batch < 250; batch++) {
        pthread_t threads[8];
        for (long i = 0; i < 8; i++)
            CHECK(pthread_create(&threads[i], NULL, short_thread, (void *)(i % 2)) == 0);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    }
}

static void *sleep_for_ever(void *unused) {
    for (;;) pause();
}

/* Cancellation unwinds through the wrapper of the blocking call. */
static void cancels_thread(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    spin(0.05);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
    mark(1);
}

/* The two plug-ins take turns at one address. */
static void loads_plugins(void) {
    for (int round = 0; round < 1000; round++) {
        void *plugin = dlopen(round % 2 ? "./odd.so" : "./even.so", RTLD_NOW);
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, round % 2 ? "odd" : "even"))();
        CHECK(dlclose(plugin) == 0);
    }
}

static volatile sig_atomic_t arrivals[NSIG];

static void count(int signal) { arrivals[signal]++; }

static void handles_signals(void) {
    struct sigaction old;
    CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count}, &old) == 0);
    CHECK(old.sa_handler == SIG_DFL);
    CHECK(signal(SIGPROF, count) == SIG_DFL);
    spin(0.2);
    CHECK(arrivals[SIGURG] == 0 && arrivals[SIGPROF] == 0);

    raise(SIGURG);
    CHECK(arrivals[SIGURG] == 1);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 10000}}, NULL);
    spin(0.2);
    CHECK(arrivals[SIGURG] == 1 && arrivals[SIGPROF] == 1);
    mark(1);
}

int main(int argc, char **argv) {
#define CASE(name, call) if (strcmp(argv[1], name) == 0) call
    CASE("fork", forks());
    CASE("exec", execs(environ));
    CASE("exec_without_environment", execs((char *[]){NULL}));
    CASE("after_exec", after_exec());
    CASE("close", closes_descriptors());
    CASE("threads", short_threads());
    CASE("cancel", cancels_thread());
    CASE("plugins", loads_plugins());
    CASE("signals", handles_signals());
    puts("done");
}
