// What the Windows files share, mostly conversions between the runner's UTF-8 and the system's UTF-16.
#pragma once
#include "runner.h"
#include <wchar.h>

wchar_t *widen(const char *text);
wchar_t *native_path(const char *path, bool unlimited); // With backslashes; `unlimited` in length.
char *narrow(const wchar_t *text, size_t length);
char *portable_path(const wchar_t *path, size_t length);
char *system_message(DWORD error);
wchar_t *command_line(char **argv);
wchar_t *environment_block(char **env);

// A virus scanner holds a new file until it has read it. Waits a little, or returns false once it is time
// to give up. `waited_ms` starts at zero.
enum { SCANNER_MS = 10000 };
bool pause_for_scanner(int *waited_ms);

// The DLLs that a program imports and the loader cannot find, each followed by a slash.
void list_missing_dlls(const Command *command, char *list, size_t size);

#ifdef __aarch64__
#define ARCH "aarch64"
#else
#define ARCH "x86_64"
#endif

// File systems that lack one of the file times report it as zero.
static inline int64_t since_1970(int64_t ticks) {
    return ticks ? (int64_t)(((uint64_t)ticks - 116444736000000000) * 100) : 0;
}
