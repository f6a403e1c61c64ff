// The stack and memory limits that programs inherit from the runner, on Linux and macOS.
#include "posix.h"
#include <sys/resource.h>

// Zero stands for no limit.
static uint64_t least(uint64_t a, uint64_t b) { return !a || (b && b < a) ? b : a; }

static uint64_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

uint64_t stack_limit(void) { return soft_limit(RLIMIT_STACK); }

#ifdef __linux__
// The number that follows `prefix` at the start of a file, or zero.
static uint64_t number_in(const char *path, const char *prefix) {
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    char line[128];
    bool found = fgets(line, sizeof line, file) && !strncmp(line, prefix, strlen(prefix));
    fclose(file);
    return found ? strtoull(line + strlen(prefix), NULL, 10) : 0;
}

// A parent's limit binds too. A container may see its own group at the mount's top, under another name.
static uint64_t group_limit(const char *mount, char *group, const char *name) {
    for (uint64_t limit = 0;;) {
        char *path = format("%s%s/%s", mount, group, name), *slash = strrchr(group, '/');
        limit = least(limit, number_in(path, ""));
        free(path);
        if (!slash) return limit;
        *slash = 0;
    }
}

static uint64_t system_memory(void) {
    uint64_t limit = number_in("/proc/meminfo", "MemTotal:") * 1024;
    FILE *groups = fopen("/proc/self/cgroup", "r");
    for (char line[4096], *version1; groups && fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = 0;
        if (!strncmp(line, "0::", 3))
            limit = least(limit, group_limit("/sys/fs/cgroup", line + 3, "memory.max"));
        else if ((version1 = strstr(line, ":memory:")))
            limit = least(limit, group_limit("/sys/fs/cgroup/memory", version1 + 8, "memory.limit_in_bytes"));
    }
    if (groups) fclose(groups);
    return limit >> 62 ? 0 : limit; // Version 1 writes no limit as a number near 2^63.
}
#else
static uint64_t system_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
#endif

uint64_t memory_limit(void) { return least(system_memory(), soft_limit(RLIMIT_AS)); }
