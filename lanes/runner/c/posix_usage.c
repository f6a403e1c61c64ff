// Adds up what the processes of a keeper's command have used.
#ifdef __APPLE__
#define _DARWIN_C_SOURCE // for wait4 and ru_maxrss
#endif
#include "posix.h"
#include <sys/resource.h>

static Usage usage;
static int counter = -1;

#ifdef __linux__
enum { MAXRSS_UNIT = 1024 };

// The first version of perf_event_attr, since a system's compiler may lack the kernel's headers.
typedef struct {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1, exclude_kernel : 1,
        exclude_hv : 1, unused : 5, enable_on_exec : 1, rest : 51;
    uint64_t more[2];
} Counter;
enum { HARDWARE = 0, INSTRUCTIONS = 1, WITH_TIMES = 3, CLOSE_ON_EXEC = 8 };

// It never counts the keeper. Each child inherits it, starts it with execve, and adds to it as it ends.
static int open_counter(void) {
    Counter wanted = {.type = HARDWARE, .size = sizeof wanted, .config = INSTRUCTIONS};
    wanted.read_format = WITH_TIMES;
    wanted.disabled = wanted.inherit = wanted.enable_on_exec = wanted.exclude_kernel = wanted.exclude_hv = 1;
    return (int)syscall(SYS_perf_event_open, &wanted, 0L, -1L, -1L, (long)CLOSE_ON_EXEC);
}
#else
enum { MAXRSS_UNIT = 1 };
#define open_counter() (-1)
#endif

void usage_begin(bool counted) {
    if (counter >= 0) close(counter); // The last command did not start.
    usage = (Usage){0};
    counter = counted ? open_counter() : -1;
}

static uint64_t microseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

pid_t usage_reap(int *status) {
    struct rusage used;
    pid_t pid = wait4(-1, status, WNOHANG, &used);
    if (pid <= 0) return pid;
    usage.cpu_microseconds += microseconds(used.ru_utime) + microseconds(used.ru_stime);
    uint64_t peak = (uint64_t)used.ru_maxrss * MAXRSS_UNIT;
    if (peak > usage.peak_bytes) usage.peak_bytes = peak;
    return pid;
}

Usage usage_end(void) {
    struct rusage own;
    if (!getrusage(RUSAGE_SELF, &own)) usage.inherited_bytes = (uint64_t)own.ru_maxrss * MAXRSS_UNIT;
    if (counter < 0) return usage;
    struct {
        uint64_t count, time_enabled, time_running;
    } counted;
    // A counter that had to share the hardware has missed some.
    if (read(counter, &counted, sizeof counted) == sizeof counted &&
        counted.time_running == counted.time_enabled)
        usage.instructions = counted.count;
    close(counter), counter = -1;
    return usage;
}
