// Holds a command to its rules on Linux. All of this runs in a keeper, or in the child that it forks.
//
// Landlock lists what is allowed, which suits a strict command. To allow all but one folder, it must allow
// that folder's siblings one by one, and then nothing new can be made in any folder above it. So a read-only
// mount is used for that where the keeper can have a mount namespace, and Landlock only where it cannot.
#include "posix.h"

#ifdef __linux__
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

// From linux/landlock.h and linux/mount.h, which an older system lacks.
enum { WRITE_FILE = 1 << 1, CHANGE_FOLDER = 0x1ff0, REFER = 1 << 13, TRUNCATE = 1 << 14 };
enum { SCOPE_SIGNAL = 1 << 1, ASK_VERSION = 1, PATH_BENEATH = 1, READ_ONLY = 1, RECURSIVE = 0x8000 };
typedef struct {
    uint64_t files, network, scopes;
} Handled;
typedef struct __attribute__((packed)) {
    uint64_t allowed;
    int32_t folder;
} Beneath;
typedef struct {
    uint64_t set, clear, propagation, user_namespace;
} MountChange;

const char *const WRITABLE_DEVICES[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
                                        "/dev/tty",  "/dev/ptmx", "/dev/pts",  NULL};

static Rules rules;
static Buffer spelling, mounts; // The rules as they were ordered, and what is mounted for them.
static int ruleset = -1;
static uint64_t handled;

static bool write_text(const char *path, char *text) {
    int file = open(path, O_WRONLY);
    bool written = file >= 0 && file_write(file, text, strlen(text));
    if (file >= 0) close(file);
    free(text);
    return written;
}

// Root takes no user namespace, in which it would lose its rights over other users' files.
static bool enter_namespace(void) {
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWNS | (user ? CLONE_NEWUSER : 0))) return false;
    if (user && !(write_text("/proc/self/setgroups", copy_text("deny")) &&
                  write_text("/proc/self/uid_map", format("%u %u 1", user, user)) &&
                  write_text("/proc/self/gid_map", format("%u %u 1", group, group))))
        return false;
    MountChange nothing = {0};
    return !mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) &&
           !syscall(SYS_mount_setattr, AT_FDCWD, "/", 0, &nothing, sizeof nothing);
}

// A child tries first: Ubuntu lets a program into a user namespace, and then lets it do nothing there.
static bool can_mount(void) {
    static enum { UNTRIED, YES, NO } answer;
    if (answer == UNTRIED) {
        int status = 1;
        pid_t pid = fork();
        if (!pid) _exit(!enter_namespace());
        while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) {}
        answer = !status && enter_namespace() ? YES : NO;
    }
    return answer == YES;
}

// Unmounting a path also removes all that is mounted beneath it.
static void unmount_all(void) {
    EACH_FIELD(path, mounts) umount2(path, MNT_DETACH);
    mounts.size = 0;
}

static bool mount_rules(void) {
    for (size_t i = 0; i < rules.count; i++) {
        Rule rule = rules.each[i];
        Rules shorter = {.each = rules.each, .count = i};
        if (rules_allow(&shorter, rule.path) == rule.writable) continue;
        if (mount(rule.path, rule.path, NULL, MS_BIND | MS_REC, NULL)) return false;
        add_field(&mounts, rule.path);
        MountChange change = rule.writable ? (MountChange){.clear = READ_ONLY} : (MountChange){.set = READ_ONLY};
        // What was read-only from the start cannot be made writable, and need not be.
        if (syscall(SYS_mount_setattr, AT_FDCWD, rule.path, RECURSIVE, &change, sizeof change) && !rule.writable)
            return false;
    }
    return true;
}

// A path that is gone, or is a link, is passed over: that only allows less.
static void grant(const char *path, uint64_t rights) {
    struct stat status;
    int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) return;
    if (!fstat(file, &status) && !S_ISLNK(status.st_mode)) {
        Beneath beneath = {handled & rights & (S_ISDIR(status.st_mode) ? ~0u : WRITE_FILE | TRUNCATE), file};
        syscall(SYS_landlock_create_ruleset + 1, ruleset, PATH_BENEATH, &beneath, 0);
    }
    close(file);
}

static void grant_all_but_read_only(const char *path) {
    if (!rules_allow(&rules, path)) return;
    bool holds_read_only = false;
    for (size_t i = 0; i < rules.count; i++)
        holds_read_only |= !rules_allow(&rules, rules.each[i].path) && rule_covers(path, rules.each[i].path);
    if (!holds_read_only) return grant(path, ~0u);
    Buffer names = {0};
    list_folder(path, &names);
    EACH_FIELD(name, names) {
        char *inner = format("%s/%s", path[1] ? path : "", name);
        grant_all_but_read_only(inner);
        free(inner);
    }
    free(names.data);
}

static bool make_ruleset(bool mounted) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    if (version < 1) return false;
    handled = WRITE_FILE | CHANGE_FOLDER | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0);
    Handled wanted = {.files = handled, .scopes = version >= 6 && rules.strict ? SCOPE_SIGNAL : 0};
    if ((ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0)) < 0) return false;
    for (size_t i = 0; i < rules.count; i++) {
        if (!rules.each[i].writable) continue;
        if (mounted) grant(rules.each[i].path, ~0u);
        else grant_all_but_read_only(rules.each[i].path);
    }
    if (!rules.strict) grant_all_but_read_only("/");
    for (const char *const *device = WRITABLE_DEVICES; *device; device++) grant(*device, WRITE_FILE | TRUNCATE);
    return true;
}

bool confinement_prepare(char **texts, size_t count, bool strict) {
    Buffer ordered = {0};
    for (size_t i = 0; i < count; i++) add_field(&ordered, texts[i]);
    // A strict command's folders come and go, and the kernel knows a folder by its inode.
    bool same = !strict && !rules.strict && ordered.size == spelling.size &&
                !memcmp(ordered.data, spelling.data, ordered.size);
    free(spelling.data);
    spelling = ordered;
    if (same) return true;
    if (ruleset >= 0) close(ruleset), ruleset = -1;
    unmount_all();
    rules_free(&rules);
    rules = rules_read(texts, count, strict);
    bool mounted = can_mount();
    bool ready = (!mounted || mount_rules()) && ((mounted && !strict) || make_ruleset(mounted));
    if (!ready) spelling.size = 0;
    return ready;
}

bool confinement_enter(int *listener) {
    if (ruleset < 0) return true;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_landlock_create_ruleset + 2, ruleset, 0)) return false;
    return !rules.strict || (*listener = calls_watch()) >= 0;
}

bool confinement_allows(const char *path) { return rules_allow(&rules, path); }

#else
// On macOS the client puts sandbox-exec in front of the command, and sends no rules.
bool confinement_prepare(char **texts, size_t count, bool strict) {
    (void)texts, (void)count, (void)strict;
    return errno = ENOSYS, false;
}
bool confinement_enter(int *listener) { return (void)listener, true; }
#endif
