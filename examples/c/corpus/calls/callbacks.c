// The C library calls back into the compiled code.
#include <stdio.h>
#include <stdlib.h>

#include "../include/mix.h"

static int compare(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

int main(void) {
    uint32_t values[500];
    uint64_t state = 11;
    for (int i = 0; i < 500; i++) values[i] = next_random(&state);
    uint32_t wanted = values[123];
    qsort(values, 500, sizeof *values, compare);
    uint32_t *found = bsearch(&wanted, values, 500, sizeof *values, compare);
    printf("%08x at %d\n", checksum(values, sizeof values), found ? (int)(found - values) : -1);
}
