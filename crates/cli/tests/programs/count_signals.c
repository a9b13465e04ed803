/* Prints how many times the signal with the given number arrived. */
#include "common.h"
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t arrivals;

static void count(int signal) { arrivals++; }

int main(int argc, char **argv) {
    sigaction(atoi(argv[1]), &(struct sigaction){.sa_handler = count}, NULL);
    create_file("ready");
    while (!arrivals) usleep(1000);
    /* Time for a second copy to arrive. */
    for (int i = 0; i < 30; i++) usleep(10000);
    printf("%d\n", arrivals);
}
