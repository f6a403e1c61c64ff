// Memory, strings, paths, and the reason for a thread's last failure.
#include "runner.h"
#include <stdarg.h>

static _Thread_local char reason[1024];

static void *checked(void *memory) {
    if (!memory) {
        // Cleaning up would need memory too. The processes die with the runner in any case.
        fputs("runner: out of memory\n", stderr);
        _Exit(1);
    }
    return memory;
}

void *allocate(size_t size) { return checked(calloc(1, size ? size : 1)); }

void append(Buffer *buffer, const void *data, size_t size) {
    if (!size) return;
    if (buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * buffer->capacity + size + 256;
        buffer->data = checked(realloc(buffer->data, buffer->capacity));
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

void add_field(Buffer *buffer, const char *text) { append(buffer, text, strlen(text) + 1); }

void add_number(Buffer *buffer, uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    add_field(buffer, text);
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size);
    va_start(arguments, pattern);
    vsnprintf(text, size, pattern, arguments);
    va_end(arguments);
    return text;
}

char *copy_text(const char *text) { return strcpy(allocate(strlen(text) + 1), text); }

char *join(const char *folder, const char *name) {
    size_t length = strlen(folder);
    char *path = memcpy(allocate(length + strlen(name) + 2), folder, length);
    if (length && folder[length - 1] != '/') path[length++] = '/';
    strcpy(path + length, name);
    return path;
}

bool is_absolute(const char *path) {
    if (!WINDOWS) return path[0] == '/';
    return !strncmp(path, "//", 2) || (path[0] && path[1] == ':' && (path[2] == '/' || path[2] == '\\'));
}

bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

bool fail(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(reason, sizeof reason, pattern, arguments);
    va_end(arguments);
    return false;
}

const char *failure(void) { return reason; }
