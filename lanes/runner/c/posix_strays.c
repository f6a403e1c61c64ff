// Finds and kills processes that have left their process group. Only Linux can tell which those are.
#include "posix.h"

#ifdef __linux__
#include <sys/prctl.h>
#include <time.h>

typedef struct {
    pid_t pid, parent;
    unsigned long long born;
    bool doomed;
} Process;

bool adopt_orphans(void) { return !prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }

uint64_t boot_ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 100 + (uint64_t)now.tv_nsec / 10000000;
}

static Process *list_processes(size_t *count) {
    Buffer names = {0}, table = {0};
    list_folder("/proc", &names);
    EACH_FIELD(name, names) {
        Process process = {.pid = atoi(name)};
        if (process.pid <= 0 || process.pid == getpid()) continue;
        char text[1024];
        snprintf(text, sizeof text, "/proc/%d/stat", process.pid);
        int file = open(text, O_RDONLY);
        if (file < 0) continue;
        ssize_t size = read(file, text, sizeof text - 1);
        close(file);
        text[size > 0 ? size : 0] = 0;
        char *rest = strrchr(text, ')'); // The name before it can hold anything.
        if (rest &&
            sscanf(rest, ") %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
                   &process.parent, &process.born) == 2)
            append(&table, &process, sizeof process);
    }
    free(names.data);
    *count = table.size / sizeof(Process);
    return (Process *)table.data;
}

static void kill_children(Process *table, size_t count, pid_t parent) {
    for (Process *process = table; process < table + count; process++) {
        if (process->parent != parent || process->doomed) continue;
        process->doomed = true;
        kill(process->pid, SIGKILL);
        kill_children(table, count, process->pid);
    }
}

void kill_descendants(pid_t ancestor) {
    size_t count;
    Process *table = list_processes(&count);
    kill_children(table, count, ancestor);
    free(table);
}

// Strays are orphans that came to the runner for want of a keeper to adopt them. Tells if it found any.
bool kill_strays(bool (*is_keeper)(pid_t), uint64_t born_since, uint64_t born_before) {
    size_t count;
    bool found = false;
    pid_t runner = getpid();
    Process *table = list_processes(&count);
    for (Process *process = table; process < table + count; process++) {
        if (process->parent != runner || is_keeper(process->pid)) continue;
        if (waitpid(process->pid, NULL, WNOHANG) || process->born < born_since ||
            process->born >= born_before)
            continue;
        kill(process->pid, SIGKILL);
        kill_children(table, count, process->pid);
        found = true;
    }
    free(table);
    return found;
}
#else
bool adopt_orphans(void) { return false; }
uint64_t boot_ticks(void) { return 1; }
void kill_descendants(pid_t ancestor) { (void)ancestor; }
bool kill_strays(bool (*is_keeper)(pid_t), uint64_t born_since, uint64_t born_before) {
    return (void)is_keeper, (void)born_since, (void)born_before, false;
}
#endif
