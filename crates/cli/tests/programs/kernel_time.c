/* Spends equal CPU time in user code and in the kernel. With a command, it runs that instead, with
 * perf events forbidden as in most containers. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char bytes[1 << 18];

__attribute__((noinline)) static void in_user_code(void) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 10; clock() < until;)
        for (volatile int i = 0; i < 100000; i++) {}
}

__attribute__((noinline)) static void in_the_kernel(void) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 10; clock() < until;)
        if (getrandom(bytes, sizeof bytes, 0) < 0) _exit(1);
}

static int run_without_perf(char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        return 1;
    return execvp(command[0], command);
}

int main(int argc, char **argv) {
    if (argc > 1) return run_without_perf(argv + 1);
    for (int round = 0; round < 8; round++) {
        in_user_code();
        in_the_kernel();
    }
    return 0;
}
