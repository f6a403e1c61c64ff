// Threads, clocks and the description of the machine, on Windows.
#include "windows_text.h"

// The C library's. CommandLineToArgvW would load the shell's DLLs, and with them the whole window system.
int __wgetmainargs(int *count, wchar_t ***arguments, wchar_t ***env, int wildcards, int *new_mode);

char **system_setup(char **argv) {
    // Children inherit this, so that a crash or a missing DLL ends them instead of opening a dialog.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    int count;
    wchar_t **wide, **env;
    __wgetmainargs(&count, &wide, &env, false, &(int){0});
    argv = allocate(((size_t)count + 1) * sizeof(char *));
    for (int i = 0; i < count; i++) argv[i] = portable_path(wide[i], wcslen(wide[i]));
    return argv;
}

static void *exported(const wchar_t *library, const char *name) {
    return (void *)GetProcAddress(GetModuleHandleW(library), name);
}

static char *emulation(void) {
    const char *(*wine_version)(void) = exported(L"ntdll.dll", "wine_get_version");
    if (wine_version) return format("Wine %s", wine_version());
    BOOL(WINAPI * machines)(HANDLE, USHORT *, USHORT *) = exported(L"kernel32.dll", "IsWow64Process2");
    USHORT guest, native = 0;
    if (machines) machines(GetCurrentProcess(), &guest, &native);
    return copy_text(native == IMAGE_FILE_MACHINE_ARM64 && !strcmp(ARCH, "x86_64") ? "Windows on Arm" : "");
}

void describe_machine(Buffer *fields) {
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    LONG(WINAPI * true_version)(OSVERSIONINFOW *) = exported(L"ntdll.dll", "RtlGetVersion");
    true_version(&version);
    char *name =
        format("Windows %lu.%lu.%lu", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber);
    char *emulator = emulation();
    add_field(fields, ARCH);
    add_number(fields, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
    add_field(fields, "windows");
    add_field(fields, "");
    add_field(fields, name);
    add_field(fields, emulator);
    free(name), free(emulator);
    static const char *const names[] = {"PATH",        "SystemRoot", "ComSpec",    "PATHEXT",
                                        "SystemDrive", "windir",     "ProgramData"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        static wchar_t wide_value[32768];
        wchar_t *wide_name = widen(names[i]);
        char *value = narrow(wide_value, GetEnvironmentVariableW(wide_name, wide_value, 32768));
        if (*value) add_field(fields, names[i]), add_field(fields, value);
        free(wide_name), free(value);
    }
}

uint64_t stack_limit(void) { return 0; } // Each program's own header sets it.

uint64_t memory_limit(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    return GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : 0;
}

bool may_hold_programs(const char *folder) { return (void)folder, true; }

const char *temp_folder(void) {
    wchar_t folder[MAX_PATH + 2];
    DWORD length = GetTempPathW(MAX_PATH + 2, folder);
    return portable_path(folder, length > 3 ? length - 1 : length);
}

uint64_t random_number(void) {
    LARGE_INTEGER count;
    QueryPerformanceCounter(&count);
    return (uint64_t)count.QuadPart ^ (uint64_t)GetCurrentProcessId() * 2654435761u;
}

double steady_seconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

int64_t wall_nanoseconds(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return since_1970((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime);
}

bool pause_for_scanner(int *waited_ms) {
    if (*waited_ms >= SCANNER_MS || leaving) return false;
    int delay = *waited_ms < 250 ? *waited_ms + 1 : 250;
    Sleep((DWORD)delay);
    *waited_ms += delay;
    return true;
}

void pause_ms(int milliseconds) { Sleep((DWORD)milliseconds); }

bool fail_os(const char *action, const char *path) {
    DWORD error = GetLastError();
    char *message = system_message(error);
    fail("cannot %s %.700s: %s", action, path, message);
    free(message);
    SetLastError(error);
    return false;
}

static DWORD WINAPI enter(void *body) {
    ((void (*)(void))body)();
    return 0;
}

void thread_start(void (*body)(void)) {
    HANDLE thread = CreateThread(NULL, 8 << 20, enter, (void *)body, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) {
        CloseHandle(thread);
    } else {
        fprintf(stderr, "runner: cannot start a thread (error %lu)\n", GetLastError());
        leaving = true;
    }
}

void lock(Lock *mutex) { AcquireSRWLockExclusive(mutex); }
void unlock(Lock *mutex) { ReleaseSRWLockExclusive(mutex); }
void wait_for(Condition *condition, Lock *mutex) { SleepConditionVariableSRW(condition, mutex, INFINITE, 0); }
void wake_one(Condition *condition) { WakeConditionVariable(condition); }
Handle standard_input(void) { return GetStdHandle(STD_INPUT_HANDLE); }
Handle standard_output(void) { return GetStdHandle(STD_OUTPUT_HANDLE); }
