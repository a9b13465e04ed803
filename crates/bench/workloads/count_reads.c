/* Preloaded, it prints how many bytes a process has read from an archive's `traces` files.
 * The kernel's own count would include the analysis's temporary files. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long total;

ssize_t read(int descriptor, void *buffer, size_t size) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    int counts = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/traces");
    ssize_t bytes = syscall(SYS_read, descriptor, buffer, size);
    if (counts && bytes > 0) total += bytes;
    return bytes;
}

__attribute__((destructor)) static void print_total(void) {
    dprintf(STDERR_FILENO, "bytes_read=%ld\n", total);
}
