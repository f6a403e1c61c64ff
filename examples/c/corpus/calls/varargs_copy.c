// va_list is an array, a struct or a pointer, by target.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char *format(const char *pattern, ...) {
    va_list first, second;
    va_start(first, pattern);
    va_copy(second, first);
    size_t size = (size_t)vsnprintf(NULL, 0, pattern, first) + 1;
    char *text = malloc(size);
    if (text) vsnprintf(text, size, pattern, second);
    va_end(second);
    va_end(first);
    return text;
}

int main(void) {
    char *text = format("%s %d %.2f %c", "twice", -7, 0.125, '!');
    if (!text) return 1;
    printf("%s, va_list has %zu bytes\n", text, sizeof(va_list));
    free(text);
}
