// Does what its arguments say, one verb after another, so that the runner's tests need no shell.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>
#include <winternl.h>
#define mkdir(path, mode) mkdir(path)

static char *utf8(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

static char **setup(char **argv) {
    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    argv = calloc(count + 1, sizeof *argv);
    for (int i = 0; i < count; i++) argv[i] = utf8(wide[i]);
    for (int i = 0; i < 3; i++) _setmode(i, _O_BINARY);
    return argv;
}

static void print_env(void) {
    for (wchar_t *next = GetEnvironmentStringsW(); *next; next += wcslen(next) + 1) puts(utf8(next));
}

static void daemonize(void) {
    char self[MAX_PATH], line[] = "actor sleep 600000";
    GetModuleFileNameA(NULL, self, MAX_PATH);
    PROCESS_INFORMATION made;
    STARTUPINFOA startup = {.cb = sizeof startup};
    if (!CreateProcessA(self, line, NULL, NULL, TRUE, DETACHED_PROCESS, NULL, NULL, &startup, &made)) exit(99);
    printf("%lu\n", made.dwProcessId);
}

static int is_alive(int pid) {
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, pid);
    return process && WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
}

static void edit(const char *path) {
    HANDLE file = CreateFileA(path, GENERIC_ALL, 0, NULL, OPEN_EXISTING, 0, NULL);
    FILETIME modified;
    DWORD count;
    GetFileTime(file, NULL, NULL, &modified);
    if (!WriteFile(file, "#", 1, &count, NULL) || !SetFileTime(file, NULL, NULL, &modified)) exit(99);
    CloseHandle(file);
}

// As a virus scanner does: nothing else can open, replace or remove the file until this process ends.
static int hold(const char *path) {
    return CreateFileA(path, GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL) != INVALID_HANDLE_VALUE;
}

// The same, but others can still read the file.
static int hold_name(const char *path) {
    return CreateFileA(path, GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL) != INVALID_HANDLE_VALUE;
}

static int print_parent_command_line(void) {
    PROCESS_BASIC_INFORMATION process;
    PEB block;
    RTL_USER_PROCESS_PARAMETERS parameters;
    static wchar_t line[32768];
    NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &process, sizeof process, NULL);
    HANDLE parent = OpenProcess(PROCESS_ALL_ACCESS, FALSE, (DWORD)process.InheritedFromUniqueProcessId);
    return !NtQueryInformationProcess(parent, ProcessBasicInformation, &process, sizeof process, NULL) &&
           ReadProcessMemory(parent, process.PebBaseAddress, &block, sizeof block, NULL) &&
           ReadProcessMemory(parent, block.ProcessParameters, &parameters, sizeof parameters, NULL) &&
           ReadProcessMemory(parent, parameters.CommandLine.Buffer, line, parameters.CommandLine.Length, NULL) &&
           fputs(utf8(line), stdout) >= 0;
}

static int system_verb(const char *verb, char ***rest) {
    char **next = *rest;
    if (!strcmp(verb, "parent-line")) return print_parent_command_line();
    if (!strcmp(verb, "hold")) return *rest += 1, hold(next[0]);
    if (!strcmp(verb, "hold-name")) return *rest += 1, hold_name(next[0]);
    return 0;
}
#else
#include <sys/resource.h>
#include <sys/wait.h>
extern char **environ;

static char **setup(char **argv) { return argv; }

static void print_env(void) {
    for (char **next = environ; *next; next++) puts(*next);
}

// An orphan in a session of its own, which holds stdout open.
static void daemonize(void) {
    if (fork()) return (void)wait(NULL);
    setsid();
    pid_t pid = fork();
    if (pid) printf("%d\n", pid);
    else sleep(600);
    _exit(0);
}

static int is_alive(int pid) { return !kill(pid, 0); }

static void edit(const char *path) {
    struct stat before;
    int file = open(path, O_WRONLY);
    fstat(file, &before);
    if (write(file, "#", 1) != 1 || futimens(file, (struct timespec[]){before.st_atim, before.st_mtim})) exit(99);
    close(file);
}

static void print_inheritance(void) {
    sigset_t blocked;
    struct sigaction action;
    struct rlimit core;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 1; i < 32; i++)
        if (sigismember(&blocked, i) || (!sigaction(i, NULL, &action) && action.sa_handler != SIG_DFL))
            printf("signal %d\n", i);
    for (int i = 3; i < 200; i++)
        if (fcntl(i, F_GETFD) >= 0) printf("descriptor %d\n", i);
    getrlimit(RLIMIT_CORE, &core);
    printf("umask %o, core %d\n", umask(0), (int)core.rlim_cur);
}

static int system_verb(const char *verb, char ***rest) {
    char **next = *rest;
    if (!strcmp(verb, "inherited")) return print_inheritance(), 1;
    if (!strcmp(verb, "kill-parent")) return !kill(getppid(), SIGKILL);
    if (!strcmp(verb, "stop-parent")) return !kill(getppid(), SIGSTOP);
    if (!strcmp(verb, "hard-link")) return *rest += 2, !link(next[0], next[1]);
    if (!strcmp(verb, "raise")) return *rest += 1, !raise(atoi(next[0]));
    if (!strcmp(verb, "link")) return *rest += 2, !symlink(next[0], next[1]);
    if (!strcmp(verb, "fifo")) return *rest += 1, !mkfifo(next[0], 0600);
    return 0;
}
#endif

static int copy(FILE *from, FILE *to) {
    static char data[4096];
    for (size_t size; from && (size = fread(data, 1, sizeof data, from));) fwrite(data, 1, size, to);
    return from && !fclose(from);
}

static void flood(long long size, FILE *to) {
    static unsigned char data[1 << 16];
    for (size_t i = 0; i < sizeof data; i++) data[i] = (unsigned char)i;
    for (; size > 0; size -= sizeof data) fwrite(data, 1, size < 65536 ? size : 65536, to);
}

static int write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    return file && fputs(text, file) >= 0 && !fclose(file);
}

static int nest(int depth) {
    while (depth--)
        if (mkdir("nested-folder", 0755) || chdir("nested-folder")) return 0;
    return 1;
}

int main(int argc, char **argv) {
    char **next = setup(argv) + 1;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (char *verb; (verb = *next++);) {
        int fine = 1;
#define ON(name) else if (!strcmp(verb, name))
        if (!strcmp(verb, "args")) while (*next) fwrite(*next, 1, strlen(*next) + 1, stdout), next++;
        ON("out") fputs(*next++, stdout);
        ON("err") fputs(*next++, stderr), fflush(stderr);
        ON("flood") flood(atoll(*next++), stdout);
        ON("flood-err") flood(atoll(*next++), stderr);
        ON("echo") copy(stdin, stdout);
        ON("line") for (int c = 0; c != '\n' && (c = getchar()) != EOF;) putchar(c);
        ON("close-stdin") fclose(stdin);
        ON("env") print_env();
        ON("exit") exit((int)strtoul(*next, NULL, 0));
        ON("crash") *(volatile int *)8 = 0;
        ON("sleep") for (int left = atoi(*next++); left > 0; left -= 10) usleep(10000);
        ON("daemon") daemonize();
        ON("alive") printf("%d", is_alive(atoi(*next++)));
        ON("read") fine = copy(fopen(*next++, "rb"), stdout);
        ON("write") fine = write_file(next[0], next[1]), next += 2;
        ON("edit") edit(*next++);
        ON("remove") fine = !unlink(*next) || !rmdir(*next), next++;
        ON("rename") fine = !rename(next[0], next[1]), next += 2;
        ON("mkdir") fine = !mkdir(*next++, 0755);
        ON("chmod") fine = !chmod(next[0], (int)strtol(next[1], NULL, 8)), next += 2;
        ON("nest") fine = nest(atoi(*next++));
        else fine = system_verb(verb, &next);
        if (!fine) return perror(verb), 99;
    }
    return 0;
}
