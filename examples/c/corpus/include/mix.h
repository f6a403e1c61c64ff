// A seeded generator and a checksum, for cases that need many values and little output.
#ifndef MIX_H
#define MIX_H

#include <stddef.h>
#include <stdint.h>

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(*state >> 32);
}

static inline uint32_t checksum(const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < size; i++) sum = (sum ^ bytes[i]) * 16777619u;
    return sum;
}

#endif
