// long has 32 bits on Windows and 64 elsewhere, which changes the usual conversions.
#include <limits.h>
#include <stddef.h>
#include <stdio.h>

int main(void) {
    printf("long %zu pointer %zu wchar_t %zu\n", sizeof(long), sizeof(void *), sizeof(wchar_t));
    long minus = -1;
    unsigned one = 1;
    printf("-1L < 1U: %d\n", minus < one);
    unsigned long wide = 0xffffffffUL;
    printf("%lu %ld\n", wide + 2, LONG_MAX);
}
