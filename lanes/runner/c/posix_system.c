// Threads, clocks and the description of the machine, on Linux and macOS.
#include "posix.h"
#include <sys/statvfs.h>
#include "posix_arch.h"
#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

// Linux guards a running program only if it is native. macOS would go on checking the old signature.
static bool native_linux;
bool can_write_over(void) { return native_linux; }

#ifndef __APPLE__
// An emulator disguises /proc/self/exe, but not this other name for it.
static const char *emulator(void) {
    char *program = link_target("/proc/thread-self/exe"), *name = program ? strrchr(program, '/') : NULL;
    const char *found = !name                     ? ""
                        : strstr(name, "qemu")    ? "qemu-user"
                        : strstr(name, "rosetta") ? "Rosetta"
                                                  : "";
    free(program);
    return found;
}
#endif

static void on_farewell(int number) { (void)number, leaving = true; }
static void on_ignored(int number) { (void)number; }

char **system_setup(char **argv) {
    // Handlers, unlike SIG_IGN, do not outlive exec: every program starts with default dispositions.
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {.sa_handler = SIG_DFL, .sa_flags = SA_RESTART};
        if (number == SIGTERM || number == SIGHUP || number == SIGINT) action.sa_handler = on_farewell;
        // A program may close its stdin. A broken stdout shows as a failed write, which ends the runner.
        if (number == SIGPIPE || number == SIGXFSZ) action.sa_handler = on_ignored;
        sigaction(number, &action, NULL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (fcntl(2, F_GETFD) < 0) open("/dev/null", O_WRONLY);
    adopt_orphans();
#ifndef __APPLE__
    native_linux = !*emulator();
#endif
    return argv;
}

#ifdef __APPLE__
static void describe_system(Buffer *fields) {
    char version[64] = "macOS ";
    int translated = 0;
    sysctlbyname("kern.osproductversion", version + 6, &(size_t){sizeof version - 7}, NULL, 0);
    sysctlbyname("sysctl.proc_translated", &translated, &(size_t){sizeof translated}, NULL, 0);
    add_field(fields, "macos");
    add_field(fields, "");
    add_field(fields, version);
    add_field(fields, translated ? "Rosetta" : "");
}
#else
// Whether a file matches `pattern`, and its real name does not hold `unless`. Only the name is a pattern.
static bool has_loader(const char *pattern, const char *unless) {
    const char *name_pattern = strrchr(pattern, '/') + 1;
    char *folder = format("%.*s", (int)(name_pattern - pattern), pattern);
    Buffer names = {0};
    bool found = false;
    list_folder(folder, &names);
    EACH_FIELD(name, names) {
        if (fnmatch(name_pattern, name, 0)) continue;
        char *path = join(folder, name), *real = real_path(path);
        found |= real && !(unless && strstr(strrchr(real, '/'), unless));
        free(path), free(real);
    }
    free(folder), free(names.data);
    return found;
}

static const char *libc_name(void) {
    // Alpine's compatibility packages put something at the path of glibc's loader.
    if (has_loader(GLIBC_LOADER, "musl") && access("/lib/libgcompat.so.0", F_OK)) return "glibc";
    return has_loader(MUSL_LOADER, NULL) ? "musl" : "";
}

static void add_distribution(Buffer *fields) {
    FILE *file = fopen("/etc/os-release", "r");
    if (!file) file = fopen("/usr/lib/os-release", "r");
    char line[512], *name = NULL;
    while (file && !name && fgets(line, sizeof line, file)) {
        if (strncmp(line, "PRETTY_NAME=", 12)) continue;
        name = line + 12 + strspn(line + 12, "\"'");
        name[strcspn(name, line[12] == '\'' ? "'\r\n" : "\"\r\n")] = 0;
    }
    add_field(fields, name ? name : "");
    if (file) fclose(file);
}

static void describe_system(Buffer *fields) {
    add_field(fields, "linux");
    add_field(fields, libc_name());
    add_distribution(fields);
    add_field(fields, emulator());
}
#endif

void describe_machine(Buffer *fields) {
    add_field(fields, TARGET_ARCH);
    add_number(fields, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    describe_system(fields);
    if (getenv("PATH")) add_field(fields, "PATH"), add_field(fields, getenv("PATH"));
}

const char *temp_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool may_hold_programs(const char *folder) {
#ifdef ST_NOEXEC
    struct statvfs system;
    if (!statvfs(folder, &system) && system.f_flag & ST_NOEXEC) return false;
#endif
    return !access(folder, W_OK);
}

static int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

uint64_t random_number(void) { return (uint64_t)wall_nanoseconds() ^ (uint64_t)getpid() * 2654435761u; }
double steady_seconds(void) { return (double)nanoseconds(CLOCK_MONOTONIC) / 1e9; }
int64_t wall_nanoseconds(void) { return nanoseconds(CLOCK_REALTIME); }
void pause_ms(int milliseconds) { poll(NULL, 0, milliseconds); }

bool fail_os(const char *action, const char *path) {
    int number = errno;
    fail("cannot %s %.700s: %s", action, path, strerror(number));
    errno = number;
    return false;
}

static void *enter(void *body) {
    ((void (*)(void))body)();
    return NULL;
}

void thread_start(void (*body)(void)) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 << 20);
    if ((errno = pthread_create(&thread, &attributes, enter, (void *)body))) {
        fprintf(stderr, "runner: cannot start a thread: %s\n", strerror(errno));
        leaving = true;
    }
    pthread_attr_destroy(&attributes);
}

void lock(Lock *mutex) { pthread_mutex_lock(mutex); }
void unlock(Lock *mutex) { pthread_mutex_unlock(mutex); }
void wait_for(Condition *condition, Lock *mutex) { pthread_cond_wait(condition, mutex); }
void wake_one(Condition *condition) { pthread_cond_signal(condition); }
Handle standard_input(void) { return 0; }
Handle standard_output(void) { return 1; }
