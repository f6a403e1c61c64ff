// Reads the process table, to kill what has left its process group and to measure a tree. Only Linux has one.
#include "posix.h"

#ifdef __linux__
#include <sys/prctl.h>
#include <time.h>

typedef struct {
    pid_t pid, parent;
    unsigned long long born;
    bool visited;
} Process;

bool adopt_orphans(void) { return !prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }

uint64_t boot_ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 100 + (uint64_t)now.tv_nsec / 10000000;
}

// Empty if the file cannot be read.
static char *read_start(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY);
    size_t size = 0;
    for (ssize_t count; file >= 0 && (count = read(file, text + size, capacity - 1 - size)) > 0;)
        size += (size_t)count;
    if (file >= 0) close(file);
    text[size] = 0;
    return text;
}

uint64_t oom_kills(void) {
    char text[16384], *line = strstr(read_start("/proc/vmstat", text, sizeof text), "\noom_kill ");
    return line ? strtoull(line + 10, NULL, 10) : 0;
}

static Process *list_processes(size_t *count) {
    Buffer names = {0}, table = {0};
    list_folder("/proc", &names);
    EACH_FIELD(name, names) {
        Process process = {.pid = atoi(name)};
        if (process.pid <= 0 || process.pid == getpid()) continue;
        char text[1024];
        snprintf(text, sizeof text, "/proc/%d/stat", process.pid);
        char *rest = strrchr(read_start(text, text, sizeof text), ')'); // The name before it can hold anything.
        if (rest &&
            sscanf(rest, ") %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
                   &process.parent, &process.born) == 2)
            append(&table, &process, sizeof process);
    }
    free(names.data);
    *count = table.size / sizeof(Process);
    return (Process *)table.data;
}

bool is_below(pid_t pid, pid_t ancestor) {
    while (pid > 1) {
        char text[1024];
        snprintf(text, sizeof text, "/proc/%d/stat", pid);
        char *rest = strrchr(read_start(text, text, sizeof text), ')');
        if (!rest || sscanf(rest, ") %*s %d", &pid) != 1) return false;
        if (pid == ancestor) return true;
    }
    return false;
}

static void kill_children(Process *table, size_t count, pid_t parent) {
    for (Process *process = table; process < table + count; process++) {
        if (process->parent != parent || process->visited) continue;
        process->visited = true;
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

static void add_threads(CpuUse *use, pid_t pid) {
    char text[1024];
    Buffer threads = {0};
    snprintf(text, sizeof text, "/proc/%d/task", pid);
    list_folder(text, &threads);
    EACH_FIELD(thread, threads) {
        unsigned long long ran, waited;
        snprintf(text, sizeof text, "/proc/%d/task/%s/schedstat", pid, thread);
        if (sscanf(read_start(text, text, sizeof text), "%llu %llu", &ran, &waited) == 2) {
            use->ran += (double)ran / 1e9, use->waited += (double)waited / 1e9;
            if ((double)ran / 1e9 > use->longest) use->longest = (double)ran / 1e9;
        }
        snprintf(text, sizeof text, "/proc/%d/task/%s/stat", pid, thread);
        char *rest = strrchr(read_start(text, text, sizeof text), ')');
        use->runnable |= rest && !strncmp(rest, ") R", 3);
    }
    free(threads.data);
}

static void add_children(CpuUse *use, Process *table, size_t count, pid_t parent) {
    for (Process *process = table; process < table + count; process++) {
        if (process->parent != parent || process->visited) continue;
        process->visited = true;
        add_threads(use, process->pid);
        add_children(use, table, count, process->pid);
    }
}

CpuUse cpu_use_below(pid_t ancestor) {
    size_t count;
    Process *table = list_processes(&count);
    CpuUse use = {0};
    add_children(&use, table, count, ancestor);
    free(table);
    return use;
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
