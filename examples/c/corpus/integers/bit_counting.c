// Counting, swapping and rotating map to different instructions on each architecture.
#include <stdio.h>

#include "../include/mix.h"

static uint32_t rotate(uint32_t value, unsigned by) { return value << (by & 31) | value >> (-by & 31); }

int main(void) {
    uint64_t state = 7;
    for (unsigned i = 0; i < 33; i++) {
        uint32_t v = next_random(&state) >> i % 32 | 16;
        printf("%08x %d %d %d %08x %08x\n", v, __builtin_popcount(v), __builtin_clz(v), __builtin_ctz(v),
               __builtin_bswap32(v), rotate(v, i));
    }
}
