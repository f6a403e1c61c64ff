// Loops that become SSE or NEON code, with lengths that leave a remainder.
#include <stdio.h>

#include "../include/mix.h"

int main(void) {
    uint8_t a[259], b[259], clamped[259];
    uint64_t state = 9;
    for (int i = 0; i < 259; i++) a[i] = (uint8_t)next_random(&state), b[i] = (uint8_t)next_random(&state);
    for (int length = 1; length <= 259; length += 43) {
        int dot = 0;
        for (int i = 0; i < length; i++) clamped[i] = a[i] + b[i] > 255 ? 255 : a[i] + b[i];
        for (int i = 0; i < length; i++) dot += (int8_t)a[i] * b[i];
        printf("%d %08x\n", dot, checksum(clamped, (size_t)length));
    }
}
