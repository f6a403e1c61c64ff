// What the POSIX files share: the messages between the runner and its keepers, and the process table.
#pragma once
#include "runner.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// An order to start comes with three descriptors, and is followed by `size` bytes of fields: directory,
// program, arguments, environment. An order of size zero kills.
typedef struct {
    uint32_t size, arguments, variables;
} Order;

typedef union {
    struct cmsghdr header;
    char space[64];
} Descriptors;

typedef struct {
    enum { RUNNING, NO_DIRECTORY, NOT_SPAWNED, ENDED, KILLED } what;
    int value;   // A pid, an errno or a wait status.
    bool adopts; // Orphans of the tree come to the keeper, so none can have escaped.
} News;

_Noreturn void keep(int socket);
bool read_exactly(int descriptor, void *data, size_t size);

// posix_table.c
bool adopt_orphans(void);
uint64_t boot_ticks(void);
void kill_descendants(pid_t ancestor);
CpuUse cpu_use_below(pid_t ancestor);
bool kill_strays(bool (*is_keeper)(pid_t), uint64_t born_since, uint64_t born_before);
