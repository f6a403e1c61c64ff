// Records the files that a traced command uses, through seccomp's user notification.
//
// Each note is a field: a letter, a stamp, a space and an absolute path. lanes/build/reads.py explains them.
// A path that the command gave from some folder has `/./` after that folder.
#include "posix.h"

// On these, every call that takes a path is one of those below.
#if defined __linux__ && defined __LP64__ &&                                                                 \
    (defined __x86_64__ || defined __aarch64__ || defined __riscv || defined __loongarch64)
#include "posix_seccomp.h"
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

typedef enum {
    OPENS, OPENS_BY_STRUCT, REPLACES, LOOKS, LOOKS_AT_LINK, RUNS_PROGRAM, LISTS, MAKES, REMOVES, TOUCHES,
    RENAMES, HARD_LINKS, SYMLINKS,
    CONNECTS, MAKES_SOCKET, LISTENS, SHARES_MEMORY, MOUNTS, FILTERS, MAKES_EPOLL, MAKES_RING,
} Action;

// The last three are positions of arguments. A second path, with its folder, follows the first.
typedef struct {
    long number;
    Action action;
    int folder, path, flags;
} Call;

#define RECENT(number) SYS_landlock_create_ruleset - 444 + number
static const Call CALLS[] = {
    {SYS_openat, OPENS, 0, 1, 2},
#ifdef SYS_newfstatat
    {SYS_newfstatat, LOOKS, 0, 1, 3},
#endif
#ifdef SYS_open // Newer architectures have only the calls that take a folder.
    {SYS_readlink, LOOKS_AT_LINK, NONE, 0, NONE},
    {SYS_open, OPENS, NONE, 0, 1},
    {SYS_stat, LOOKS, NONE, 0, NONE},
    {SYS_lstat, LOOKS_AT_LINK, NONE, 0, NONE},
    {SYS_access, LOOKS, NONE, 0, NONE},
    {SYS_getdents, LISTS, 0, NONE, NONE},
    {SYS_creat, REPLACES, NONE, 0, NONE},
    {SYS_mkdir, MAKES, NONE, 0, NONE},
    {SYS_mknod, MAKES, NONE, 0, NONE},
    {SYS_unlink, REMOVES, NONE, 0, NONE},
    {SYS_rmdir, REMOVES, NONE, 0, NONE},
    {SYS_chmod, TOUCHES, NONE, 0, NONE},
    {SYS_utime, TOUCHES, NONE, 0, NONE},
    {SYS_utimes, TOUCHES, NONE, 0, NONE},
    {SYS_rename, RENAMES, NONE, 0, NONE},
    {SYS_link, HARD_LINKS, NONE, 0, NONE},
    {SYS_symlink, SYMLINKS, NONE, 1, NONE},
    {SYS_epoll_create, MAKES_EPOLL, NONE, NONE, NONE},
#endif
#ifdef SYS_renameat
    {SYS_renameat, RENAMES, 0, 1, NONE},
#endif
    {SYS_statx, LOOKS, 0, 1, 2},
    {SYS_faccessat, LOOKS, 0, 1, NONE},
    {RECENT(439), LOOKS, 0, 1, 3},              // faccessat2
    {RECENT(437), OPENS_BY_STRUCT, 0, 1, NONE}, // openat2
    {SYS_chdir, LOOKS, NONE, 0, NONE},
    {SYS_readlinkat, LOOKS_AT_LINK, 0, 1, NONE},
    {SYS_execve, RUNS_PROGRAM, NONE, 0, NONE},
    {SYS_execveat, RUNS_PROGRAM, 0, 1, NONE},
    {SYS_getdents64, LISTS, 0, NONE, NONE},
    {SYS_truncate, REPLACES, NONE, 0, NONE},
    {SYS_mkdirat, MAKES, 0, 1, NONE},
    {SYS_mknodat, MAKES, 0, 1, NONE},
    {SYS_unlinkat, REMOVES, 0, 1, NONE},
    {SYS_fchmodat, TOUCHES, 0, 1, NONE},
    {SYS_utimensat, TOUCHES, 0, 1, NONE},
    {SYS_renameat2, RENAMES, 0, 1, NONE},
    {SYS_linkat, HARD_LINKS, 0, 1, NONE},
    {SYS_symlinkat, SYMLINKS, 1, 2, NONE},
    {SYS_connect, CONNECTS, NONE, NONE, NONE},
    {SYS_socket, MAKES_SOCKET, NONE, NONE, NONE},
    {SYS_listen, LISTENS, NONE, NONE, NONE},
    {SYS_shmget, SHARES_MEMORY, NONE, NONE, NONE},
    {SYS_msgget, SHARES_MEMORY, NONE, NONE, NONE},
    {SYS_mq_open, SHARES_MEMORY, NONE, NONE, NONE},
    {SYS_mount, MOUNTS, NONE, NONE, NONE},
    {SYS_chroot, MOUNTS, NONE, NONE, NONE},
    {SYS_setns, MOUNTS, NONE, NONE, NONE},
    {RECENT(429), MOUNTS, NONE, NONE, NONE}, // move_mount
    {SYS_seccomp, FILTERS, NONE, NONE, NONE},
    {SYS_epoll_create1, MAKES_EPOLL, NONE, NONE, NONE},
    {RECENT(425), MAKES_RING, NONE, NONE, NONE}, // io_uring_setup
};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS, OTHER_ABI = 0x40000000, MOST_PATHS = 200000 };
// A spare argument of the first execve, which the keeper could not answer: it waits in vfork.
enum { FIRST_EXEC = 0x4c616e65 };

// What the command has done with a path.
enum { WAS_READ = 1, WAS_ABSENT = 2, NO_LINK = 4, WAS_RUN = 8, WAS_LISTED = 16, WAS_TOUCHED = 32 };
enum { WAS_WRITTEN = 64, IS_OWN = 128, HOLDS_OWN = 256, IS_LINK = 512, IS_FIFO = 1024, WAS_APPENDED = 2048 };
static Map paths, epoll_threads;
static Buffer *notes;
static bool made_symlink, renamed_folder;

static uintptr_t known(const char *path) { return (uintptr_t)map_get(&paths, path); }
static void mark(const char *path, uintptr_t facts) { map_put(&paths, path, (void *)(known(path) | facts)); }

static void add_note(char letter, const char *stamp, const char *text) {
    append(notes, &letter, 1);
    append(notes, stamp, strlen(stamp));
    append(notes, " ", 1);
    add_field(notes, text);
}

static void note_once(char letter, const char *text) {
    if (!known(text)) add_note(letter, "", text), mark(text, WAS_READ);
}

// Why the notes may lack something. If tracing `hinders` the command, it may have behaved otherwise too.
static void doubt(const char *why) { note_once('?', why); }
static void hinders(const char *why) { note_once('!', why); }

static void doubt_about(const char *pattern, const char *path) {
    char why[PATH_MAX];
    snprintf(why, sizeof why, pattern, path);
    doubt(why);
}

static void note_path(char letter, const char *path, const struct stat *status) {
    char stamp[48] = "-";
    if (status && S_ISDIR(status->st_mode) && letter != 'L')
        snprintf(stamp, sizeof stamp, "/%llx", (unsigned long long)status->st_ino);
    else if (status)
        snprintf(stamp, sizeof stamp, "%llx-%llx", (unsigned long long)status->st_ino,
                 status->st_ctim.tv_sec * 1000000000ull + (unsigned long long)status->st_ctim.tv_nsec);
    add_note(letter, stamp, path);
}

// Whether all that is at the path came from the command itself.
static bool is_own(const char *path) {
    if (known(path) & IS_OWN) return true;
    if (!renamed_folder) return false;
    char *folder = copy_text(path), *slash;
    bool found = false;
    while (!found && (slash = strrchr(folder, '/'))) *slash = 0, found = known(folder) & HOLDS_OWN;
    free(folder);
    return found;
}

static void look(const char *path);

// A link that the command made leads from its own files to others.
static void look_behind_links(const char *path) {
    char *start = copy_text(path), *real, *slash;
    while (!(real = real_path(start)) && (slash = strrchr(start, '/'))) *slash = 0;
    char *whole = real ? format("%s%s", real, path + strlen(start)) : NULL;
    made_symlink = false;
    if (whole && strcmp(whole, path)) look(whole);
    made_symlink = true;
    free(start), free(real), free(whole);
}

static void note_look(const char *path, const struct stat *status) {
    note_path('R', path, status);
    mark(path, WAS_READ | (!status ? WAS_ABSENT : S_ISFIFO(status->st_mode) ? IS_FIFO : 0));
}

static void look(const char *path) {
    uintptr_t facts = known(path);
    if ((facts & (WAS_READ | WAS_ABSENT)) == WAS_READ) return;
    if (made_symlink) look_behind_links(path);
    if (is_own(path)) return;
    struct stat status;
    bool exists = !stat(path, &status);
    if (!(facts & WAS_READ)) note_look(path, exists ? &status : NULL);
    else if (exists) note_path('A', path, &status), map_put(&paths, path, (void *)(facts & ~WAS_ABSENT));
}

static void look_at_link(const char *path) {
    if (known(path) & (NO_LINK | IS_LINK) || is_own(path)) return;
    struct stat status;
    bool exists = !lstat(path, &status);
    if (exists && S_ISLNK(status.st_mode)) return note_path('K', path, &status), mark(path, IS_LINK);
    if (known(path) & WAS_READ || made_symlink) look(path);
    else note_look(path, exists ? &status : NULL);
    if (exists) mark(path, NO_LINK);
}

// It `replaces` the content if nothing of the old is left to read.
static void write_to(const char *path, bool replaces) {
    struct stat status;
    if (!(known(path) & WAS_WRITTEN)) {
        bool exists = !lstat(path, &status);
        note_path('W', path, exists ? &status : NULL);
        replaces |= !exists;
    }
    mark(path, WAS_WRITTEN | (replaces ? IS_OWN : 0));
}

static void touch_path(const char *path) {
    if (!(known(path) & WAS_TOUCHED) && !is_own(path)) note_path('T', path, NULL), mark(path, WAS_TOUCHED);
}

static void open_path(const char *path, uint64_t flags) {
    bool writes = flags & WRITING && (flags & O_TMPFILE) != O_TMPFILE;
    bool is_log = (flags & O_ACCMODE) == O_WRONLY && flags & O_APPEND;
    struct stat status;
    if (writes && !is_own(path) && !stat(path, &status) && S_ISFIFO(status.st_mode)) mark(path, IS_FIFO);
    if (is_log) {
        if (!(known(path) & WAS_APPENDED)) note_path('P', path, NULL), mark(path, WAS_APPENDED);
    } else {
        if (!writes || !(flags & (O_TRUNC | O_EXCL))) look(path);
        if (writes && (flags & O_CREAT || !(known(path) & WAS_ABSENT))) write_to(path, flags & O_TRUNC);
    }
    if (known(path) & IS_FIFO && !is_own(path)) doubt_about("it uses the named pipe %s", path);
}

void trace_program(const char *path) {
    look(path);
    struct stat status;
    if (known(path) & WAS_RUN || stat(path, &status)) return;
    note_path('X', path, &status), mark(path, WAS_RUN);
    bool gains_rights = status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0;
    if (gains_rights) hinders("it starts a program that gains rights, such as sudo");
}

static void list(const char *path) {
    struct stat status;
    if (known(path) & WAS_LISTED || is_own(path) || stat(path, &status)) return;
    note_path('L', path, &status), mark(path, WAS_LISTED);
}

// A bad address is the caller's own error, and the call will fail.
static size_t read_memory(pid_t pid, uint64_t address, void *data, size_t size) {
    size_t first = 4096 - address % 4096 < size ? 4096 - address % 4096 : size;
    struct iovec there[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    ssize_t count = process_vm_readv(pid, &(struct iovec){data, size}, 1, there, 2, 0);
    if (count < 0 && errno != EFAULT && errno != ESRCH) hinders("one of its processes cannot be inspected");
    return count < 0 ? 0 : (size_t)count;
}

static void read_name(pid_t pid, uint64_t address, char name[PATH_MAX]) {
    enum { USUAL = 256 };
    size_t size = address ? read_memory(pid, address, name, USUAL) : 0;
    if (size == USUAL && !memchr(name, 0, size)) size = read_memory(pid, address, name, PATH_MAX - 1);
    name[size] = 0;
}

// NULL for what is no file: a pipe, a device, or a fact about the machine.
static char *whole_path(pid_t pid, int folder, const char *name) {
    char link[64], start[PATH_MAX];
    int length = 0;
    // These lead to the caller's folders, and not to ours.
    if (!strncmp(name, "/proc/self/root/", 16)) name += 15;
    else if (!strncmp(name, "/proc/self/cwd/", 15)) folder = AT_FDCWD, name += 15;
    else if (!strncmp(name, "/proc/self/fd/", 14) && sscanf(name + 14, "%d/%n", &folder, &length) && length)
        name += 14 + length;
    char *path;
    if (*name == '/') {
        path = copy_text(name);
    } else {
        if (folder == AT_FDCWD) snprintf(link, sizeof link, "/proc/%d/cwd", pid);
        else snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, folder);
        ssize_t size = readlink(link, start, sizeof start - 1);
        if (size < 0 && errno != ENOENT) hinders("one of its processes cannot be inspected");
        if (size <= 0 || *start != '/') return NULL;
        start[size] = 0;
        while (!strncmp(name, "./", 2)) name += 2;
        path = *name ? format("%s/./%s", size > 1 ? start : "", name) : copy_text(start);
    }
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';) path[--end] = 0;
    bool is_device = is_within(path, "/dev") && !is_within(path, "/dev/shm");
    if (is_device || is_within(path, "/proc") || is_within(path, "/sys")) return free(path), NULL;
    return path;
}

static char *path_argument(const struct seccomp_notif *notice, int folder, int position) {
    char name[PATH_MAX] = "";
    if (position != NONE) read_name((pid_t)notice->pid, notice->data.args[position], name);
    return whole_path((pid_t)notice->pid, folder == NONE ? AT_FDCWD : (int)notice->data.args[folder], name);
}

static void note_second_name(const Call *call, const struct seccomp_notif *notice, const char *old) {
    char *new = call->folder == NONE ? path_argument(notice, NONE, 1) : path_argument(notice, 2, 3);
    struct stat status;
    bool is_folder = old && !lstat(old, &status) && S_ISDIR(status.st_mode);
    if (old) {
        if (is_folder && !is_own(old)) doubt_about("it moves the folder %s", old);
        look(old);
        if (call->action == RENAMES) write_to(old, true);
        else touch_path(old);
    }
    if (new) write_to(new, call->action == RENAMES);
    if (new && is_folder) mark(new, HOLDS_OWN), renamed_folder = true;
    free(new);
}

static void note_symlink(const struct seccomp_notif *notice, const char *path) {
    char name[PATH_MAX];
    read_name((pid_t)notice->pid, notice->data.args[0], name);
    char *target = *name == '/' ? copy_text(name) : format("%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
    look(target), write_to(path, false);
    made_symlink = true;
    free(target);
}

static void note_file_call(const Call *call, const struct seccomp_notif *notice) {
    uint64_t flags = call->flags == NONE ? 0 : notice->data.args[call->flags];
    char *path = path_argument(notice, call->folder, call->path);
    if (call->action == RENAMES || call->action == HARD_LINKS) note_second_name(call, notice, path);
    if (!path) return;
    if (call->action == OPENS_BY_STRUCT) read_memory((pid_t)notice->pid, notice->data.args[2], &flags, sizeof flags);
    switch (call->action) {
    case OPENS:
    case OPENS_BY_STRUCT: open_path(path, flags); break;
    case REPLACES: write_to(path, true); break;
    case LOOKS: flags & AT_SYMLINK_NOFOLLOW ? look_at_link(path) : look(path); break;
    case LOOKS_AT_LINK: look_at_link(path); break;
    case RUNS_PROGRAM: trace_program(path); break;
    case LISTS: list(path); break;
    case MAKES: access(path, F_OK) ? write_to(path, true) : look(path); break;
    case REMOVES: write_to(path, !is_folder(path)); break;
    case TOUCHES: touch_path(path); break;
    case SYMLINKS: note_symlink(notice, path); break;
    default: break;
    }
    free(path);
}

// The C library tries the socket of a name service whenever it looks up a user, and mostly there is none.
static void note_connection(const struct seccomp_notif *notice) {
    union {
        struct sockaddr_un local;
        char space[sizeof(struct sockaddr_un) + 1];
    } address = {.space = {0}};
    size_t size = notice->data.args[2] < sizeof address.local ? notice->data.args[2] : sizeof address.local;
    read_memory((pid_t)notice->pid, notice->data.args[1], &address, size);
    if (address.local.sun_family != AF_UNIX) return doubt("it uses the network");
    char *path = *address.local.sun_path ? whole_path((pid_t)notice->pid, AT_FDCWD, address.local.sun_path) : NULL;
    if (!path) doubt("it talks to a server");
    else if (access(path, F_OK)) look(path);
    else doubt_about("it talks to the server at %s", path);
    free(path);
}

// Returns the error that the call gets, or zero if it goes on.
static int note_call(const Call *call, const struct seccomp_notif *notice) {
    const __u64 *args = notice->data.args;
    char thread[16];
    if (call->action == MAKES_EPOLL || call->action == MAKES_RING) snprintf(thread, sizeof thread, "%u", notice->pid);
    switch (call->action) {
    case CONNECTS: note_connection(notice); break;
    case MAKES_SOCKET: // A datagram can be sent with no connection.
        if ((args[1] & 0xf) != SOCK_STREAM && args[0] != AF_NETLINK && args[0] != AF_UNIX) doubt("it uses the network");
        break;
    case LISTENS: doubt("it acts as a server"); break;
    case SHARES_MEMORY: doubt("it shares memory or a message queue with other processes"); break;
    case MOUNTS: doubt("it changes its view of the file system, as a container does"); break;
    case FILTERS:
        if (args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER) hinders("it traces its own processes");
        break;
    case MAKES_EPOLL: map_put(&epoll_threads, thread, &epoll_threads); break;
    case MAKES_RING:
        // libuv, and so Node, asks for this ring for each new epoll, and does without it as it must in Docker.
        if (map_put(&epoll_threads, thread, NULL) && args[0] == 256) return ENOSYS;
        doubt("it uses io_uring");
        break;
    default: note_file_call(call, notice);
    }
    return 0;
}

void trace_answer(int listener) {
    Question asked = {.space = {0}};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &asked)) return;
    const struct seccomp_notif *notice = &asked.notice;
    const Call *call = CALLS;
    while (call < CALLS + CALL_COUNT && call->number != notice->data.nr) call++;
    int error = 0;
    if (call == CALLS + CALL_COUNT || !(notice->data.arch & (unsigned)IS_64_BIT)) hinders("it runs a 32-bit program");
    else if (paths.count > MOST_PATHS) doubt("it uses more than 200,000 paths");
    else error = note_call(call, notice);
    answer_call(listener, notice->id, error);
}

void trace_begin(Buffer *into) {
    notes = into;
    map_clear(&paths), map_clear(&epoll_threads);
    made_symlink = renamed_folder = false;
}

static bool can_let_calls_go_on(void) { // From Linux 5.5.
    struct utsname system;
    int major = 0, minor = 0;
    return !uname(&system) && sscanf(system.release, "%d.%d", &major, &minor) == 2 && major * 100 + minor >= 505;
}

int trace_enter(void) {
    static Instruction code[5 * CALL_COUNT + 8];
    Instruction *next = code;
    *next++ = LOAD(offsetof(struct seccomp_data, arch));
    *next++ = JUMP(BPF_JSET, IS_64_BIT, 0, 2);
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    *next++ = JUMP(BPF_JSET, OTHER_ABI, 0, 1);
    *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
    for (const Call *call = CALLS; call < CALLS + CALL_COUNT; call++) {
        bool may_be_fstat = call->action == LOOKS && call->flags != NONE, may_be_first = call->number == SYS_execve;
        *next++ = JUMP(BPF_JEQ, call->number, 0, may_be_fstat || may_be_first ? 4 : 1);
        if (may_be_fstat || may_be_first) {
            *next++ = LOAD_ARGUMENT(may_be_first ? 3 : call->flags);
            *next++ = may_be_first ? JUMP(BPF_JEQ, FIRST_EXEC, 0, 1) : JUMP(BPF_JSET, AT_EMPTY_PATH, 0, 1);
            *next++ = RETURN(SECCOMP_RET_ALLOW);
        }
        *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
    }
    *next++ = RETURN(SECCOMP_RET_ALLOW);
    if (!can_let_calls_go_on()) return errno = ENOSYS, -1;
    int listener = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -1 : install_filter(code, next);
    // From Linux 6.6, the keeper can answer on the caller's own core, which is several times as fast.
    if (listener >= 0) ioctl(listener, _IOW('!', 4, uint64_t), 1);
    return listener;
}

void trace_exec(const char *program, char **argv, char **env) { syscall(SYS_execve, program, argv, env, FIRST_EXEC); }

#else
int trace_enter(void) { return errno = ENOSYS, -1; }
void trace_exec(const char *program, char **argv, char **env) { execve(program, argv, env); }
void trace_begin(Buffer *into) { (void)into; }
void trace_program(const char *path) { (void)path; }
void trace_answer(int listener) { (void)listener; }
#endif
