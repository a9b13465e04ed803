// Plays a CUDA program and the driver. Its argument says how it ends.
#include "stand_in.h"
#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *second_thread(void *unused) {
    stand_in_play(1);
    return unused;
}

__attribute__((noinline)) static void use_gpu(void) {
    pthread_t thread;
    stand_in_begin();
    pthread_create(&thread, NULL, second_thread, NULL);
    stand_in_play(0); // calls CUDA
    pthread_join(thread, NULL);
    stand_in_end();
}

static void own_profiler(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call) {}

int main(int count, char **words) {
    const char *ending = count > 1 ? words[1] : "";
    int (*initialise)(void) = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_LAZY), "InitializeInjection");
    if (!dlopen("libcuda.so.1", RTLD_LAZY) || !initialise()) return 1;
    use_gpu();
    if (!strcmp(ending, "_exit")) _exit(0);
    if (!strcmp(ending, "killed")) sleep(3), raise(SIGKILL);
    if (!strcmp(ending, "fork")) {
        if (!fork()) exit(0);
        wait(NULL);
    }
    CUpti_SubscriberHandle handle;
    if (!strcmp(ending, "profiler")) return cuptiSubscribe(&handle, own_profiler, NULL);
    // The sensors are read once the GPU is known.
    if (!strcmp(ending, "later")) sleep(1);
}
