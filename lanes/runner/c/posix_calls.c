// Watches the system calls of a strict command, through seccomp's user notification.
//
// Landlock does not cover a file's mode, owner, times or attributes, covers truncation only from Linux 6.2 and
// signals only from 6.12, and does not say what it refused. So the keeper refuses those calls itself, and notes
// where each refused call led. This guards against accidents: a program that races the check can pass it.
#include "posix.h"

#ifdef __linux__
#include "posix_seccomp.h"

typedef enum { OPENS, CREATES, REMOVES, ALTERS, ALTERS_LINK, SIGNALS } Action;
enum { MOST_NOTED = 8192 };

// The last three are positions of arguments. A call with no path is about its descriptor.
// For a signal they are the process, the signal, and nothing.
typedef struct {
    long number, on_x86; // The second is for a 32-bit program on an x86_64 kernel.
    Action action;
    int descriptor, path, flags;
} Call;

#define RECENT(number) SYS_landlock_create_ruleset - 444 + number, number // Alike on all architectures.
static const Call CALLS[] = {
#ifdef SYS_open // Newer architectures have only the calls that take a folder.
    {SYS_open, 5, OPENS, NONE, 0, 1},
    {SYS_creat, 8, OPENS, NONE, 0, NONE},
    {SYS_mkdir, 39, CREATES, NONE, 0, NONE},
    {SYS_symlink, 83, CREATES, NONE, 1, NONE},
    {SYS_link, 9, CREATES, NONE, 1, NONE},
    {SYS_unlink, 10, REMOVES, NONE, 0, NONE},
    {SYS_rmdir, 40, REMOVES, NONE, 0, NONE},
    {SYS_rename, 38, REMOVES, NONE, 0, NONE},
    {SYS_chmod, 15, ALTERS, NONE, 0, NONE},
    {SYS_chown, 182, ALTERS, NONE, 0, NONE},
    {SYS_lchown, 16, ALTERS_LINK, NONE, 0, NONE},
    {SYS_utimes, 271, ALTERS, NONE, 0, NONE},
    {SYS_futimesat, 299, ALTERS, 0, 1, NONE},
#endif
#ifdef SYS_utime
    {SYS_utime, 30, ALTERS, NONE, 0, NONE},
#endif
#ifdef SYS_renameat
    {SYS_renameat, 302, REMOVES, 0, 1, NONE},
#endif
#ifdef SYS_utimensat
    {SYS_utimensat, 320, ALTERS, 0, 1, 3},
#endif
#ifdef SYS_chown32
    {SYS_chown32, NONE, ALTERS, NONE, 0, NONE},
    {SYS_lchown32, NONE, ALTERS_LINK, NONE, 0, NONE},
    {SYS_fchown32, NONE, ALTERS, 0, NONE, NONE},
#endif
#ifdef SYS_truncate64
    {SYS_truncate64, NONE, ALTERS, NONE, 0, NONE},
#endif
#ifdef SYS_truncate
    {SYS_truncate, 92, ALTERS, NONE, 0, NONE},
#endif
#ifdef SYS_utimensat_time64
    {SYS_utimensat_time64, NONE, ALTERS, 0, 1, 3},
#endif
    {NONE, 212, ALTERS, NONE, 0, NONE}, // These five are the same five as above, for 32-bit x86.
    {NONE, 198, ALTERS_LINK, NONE, 0, NONE},
    {NONE, 207, ALTERS, 0, NONE, NONE},
    {NONE, 193, ALTERS, NONE, 0, NONE},
    {NONE, 412, ALTERS, 0, 1, 3},
    {SYS_openat, 295, OPENS, 0, 1, 2},
    {SYS_mkdirat, 296, CREATES, 0, 1, NONE},
    {SYS_symlinkat, 304, CREATES, 1, 2, NONE},
    {SYS_linkat, 303, CREATES, 2, 3, NONE},
    {SYS_unlinkat, 301, REMOVES, 0, 1, NONE},
    {SYS_renameat2, 353, REMOVES, 0, 1, NONE},
    {SYS_fchmod, 94, ALTERS, 0, NONE, NONE},
    {SYS_fchmodat, 306, ALTERS, 0, 1, NONE},
    {RECENT(452), ALTERS, 0, 1, 3}, // fchmodat2
    {SYS_fchown, 95, ALTERS, 0, NONE, NONE},
    {SYS_fchownat, 298, ALTERS, 0, 1, 4},
    {SYS_setxattr, 226, ALTERS, NONE, 0, NONE},
    {SYS_lsetxattr, 227, ALTERS_LINK, NONE, 0, NONE},
    {SYS_fsetxattr, 228, ALTERS, 0, NONE, NONE},
    {RECENT(463), ALTERS, 0, 1, 2}, // setxattrat
    {SYS_removexattr, 235, ALTERS, NONE, 0, NONE},
    {SYS_lremovexattr, 236, ALTERS_LINK, NONE, 0, NONE},
    {SYS_fremovexattr, 237, ALTERS, 0, NONE, NONE},
    {RECENT(466), ALTERS, 0, 1, 2}, // removexattrat
    {SYS_kill, 37, SIGNALS, 0, 1, NONE},
    {SYS_tkill, 238, SIGNALS, 0, 1, NONE},
    {SYS_tgkill, 270, SIGNALS, 0, 2, NONE},
    {SYS_rt_sigqueueinfo, 178, SIGNALS, 0, 1, NONE},
    {SYS_rt_tgsigqueueinfo, 335, SIGNALS, 0, 2, NONE},
};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS };

static long number_of(const Call *call, bool native) {
#ifdef __x86_64__
    if (!native) return call->on_x86;
#endif
    return native ? call->number : NONE;
}

static Instruction *add_calls(Instruction *next, bool native) {
    *next++ = LOAD(offsetof(struct seccomp_data, nr));
    for (const Call *call = CALLS; call < CALLS + CALL_COUNT; call++) {
        if (number_of(call, native) == NONE) continue;
        bool by_flags = call->action == OPENS && call->flags != NONE;
        *next++ = JUMP(BPF_JEQ, number_of(call, native), 0, by_flags ? 4 : 1);
        if (by_flags) {
            *next++ = LOAD_ARGUMENT(call->flags);
            *next++ = JUMP(BPF_JSET, WRITING, 1, 0);
            *next++ = RETURN(SECCOMP_RET_ALLOW);
        }
        *next++ = RETURN(SECCOMP_RET_USER_NOTIF);
    }
    *next++ = RETURN(SECCOMP_RET_ALLOW);
    return next;
}

int calls_watch(void) {
    static Instruction code[10 * CALL_COUNT + 8];
    Instruction *foreign = add_calls(code + 2, true), *end = add_calls(foreign, false);
    uint8_t skip = (uint8_t)(foreign - code - 2);
    code[0] = LOAD(offsetof(struct seccomp_data, arch));
    code[1] = sizeof(long) == 8 ? JUMP(BPF_JSET, IS_64_BIT, 0, skip) : JUMP(BPF_JSET, IS_64_BIT, skip, 0);
    return install_filter(code, end);
}

static bool read_path(pid_t pid, uint64_t address, char path[PATH_MAX]) {
    char *name = format("/proc/%d/mem", pid);
    int memory = open(name, O_RDONLY);
    ssize_t size = memory < 0 ? -1 : pread(memory, path, PATH_MAX - 1, (off_t)address);
    if (memory >= 0) close(memory);
    free(name);
    path[size > 0 ? size : 0] = 0;
    return size > 0;
}

// The real path that the call is about, or NULL if it leads to no folder, as for a pipe.
static char *resolve(pid_t pid, int descriptor, const char *path, bool follows) {
    char *whole;
    if (!strncmp(path, "/proc/self/", 11)) whole = format("/proc/%d/%s", pid, path + 11);
    else if (!strncmp(path, "/dev/fd/", 8)) whole = format("/proc/%d/fd/%s", pid, path + 8);
    else if (*path == '/') whole = copy_text(path);
    else if (descriptor == AT_FDCWD) whole = format("/proc/%d/cwd/%s", pid, path);
    else whole = format("/proc/%d/fd/%d/%s", pid, descriptor, path);
    for (size_t end = strlen(whole); end > 1 && whole[end - 1] == '/';) whole[--end] = 0, follows = true;
    struct stat status;
    bool is_link = !lstat(whole, &status) && S_ISLNK(status.st_mode);
    char *real = follows || !is_link ? real_path(whole) : NULL, *slash = strrchr(whole, '/');
    if (!real && !(follows && is_link)) {
        *slash = 0;
        char *folder = real_path(*whole ? whole : "/");
        if (folder) real = format("%s/%s", folder[1] ? folder : "", slash + 1);
        free(folder);
    }
    free(whole);
    return real;
}

static bool is_device(const char *path) {
    for (const char *const *device = WRITABLE_DEVICES; *device; device++)
        if (is_within(path, *device)) return true;
    return is_within(path, "/proc"); // Where a thread names itself, and does not mind a refusal.
}

// Keeps one path for each folder. Past the limit, the root stands for all the rest.
static void note(Buffer *refused, const char *path) {
    if (refused->size > MOST_NOTED) path = "/";
    const char *slash = strrchr(path, '/');
    size_t folder = slash ? (size_t)(slash - path) + 1 : 0;
    EACH_FIELD(known, *refused)
        if (!strncmp(known, path, folder) && !strchr(known + folder, '/')) return;
    add_field(refused, path);
}

// Whether the call may go on. One that Landlock refuses does, so that it fails as the kernel has it fail.
static bool check_write(const Call *call, const struct seccomp_notif *notice, Buffer *refused) {
    const __u64 *args = notice->data.args;
    bool alters = call->action == ALTERS || call->action == ALTERS_LINK;
    char name[PATH_MAX] = "";
    if (call->path != NONE && args[call->path] && !read_path((pid_t)notice->pid, args[call->path], name))
        return !alters;
    int descriptor = call->descriptor == NONE ? AT_FDCWD : (int)args[call->descriptor];
    bool no_follow = alters && call->flags != NONE && args[call->flags] & AT_SYMLINK_NOFOLLOW;
    bool follows = call->action == OPENS || (call->action == ALTERS && !no_follow);
    char *path = resolve((pid_t)notice->pid, descriptor, name, follows);
    if (!path) return true;
    bool exists = !lstat(path, &(struct stat){0});
    bool creates = call->action == OPENS && (call->flags == NONE || args[call->flags] & O_CREAT);
    bool has_effect = call->action == CREATES ? !exists : exists || creates;
    char *folder = format("%.*s", (int)(strrchr(path, '/') - path), path);
    bool allowed = !has_effect || confinement_allows(call->action == REMOVES ? folder : path) ||
                   (call->action == OPENS && is_device(path));
    free(folder);
    if (!allowed) note(refused, path);
    free(path);
    // Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
    bool truncates = call->action == OPENS && call->flags != NONE && args[call->flags] & O_TRUNC;
    return allowed || !(alters || truncates);
}

// The keeper adopts its command's orphans, so the command's processes are just those below it.
static bool check_signal(const Call *call, const struct seccomp_notif *notice, Buffer *refused) {
    pid_t pid = (pid_t)notice->data.args[call->descriptor];
    if (!pid || !(int)notice->data.args[call->path]) return true;
    if (pid != -1 && (kill(pid, 0) || is_below(abs(pid), getpid()) || (pid < 0 && getsid(-pid) < 0))) return true;
    note(refused, "");
    return false;
}

void calls_answer(int listener, Buffer *refused) {
    Question asked = {.space = {0}};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &asked)) return;
    const struct seccomp_notif *notice = &asked.notice;
    bool native = !!(notice->data.arch & (unsigned)IS_64_BIT) == (sizeof(long) == 8), allowed = true;
    for (const Call *call = CALLS; call < CALLS + CALL_COUNT; call++)
        if (number_of(call, native) == notice->data.nr)
            allowed = (call->action == SIGNALS ? check_signal : check_write)(call, notice, refused);
    answer_call(listener, notice->id, allowed ? 0 : EPERM);
}

#else
void calls_answer(int listener, Buffer *refused) { (void)listener, (void)refused; }
#endif
