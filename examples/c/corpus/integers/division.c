// An optimizer turns division by a constant into a multiplication.
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    volatile int64_t values[] = {0, 1, -1, 6, -7, 1000003, INT32_MIN, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        int64_t v = values[i];
        printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 "\n", v / 7, v % -10, v / 16, (uint64_t)v / 641);
    }
}
