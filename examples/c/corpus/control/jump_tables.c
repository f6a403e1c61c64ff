// A dense switch becomes a table, whose relocations differ among ELF, COFF and Mach-O.
#include <stdio.h>

#include "../include/mix.h"

int main(void) {
    uint64_t state = 3;
    uint32_t value = 1;
    for (int step = 1; step <= 4000; step++) {
        switch (next_random(&state) % 8) {
        case 0: value += 13; break;
        case 1: value *= 33; break;
        case 2: value ^= value >> 7; break;
        case 3: value = ~value; // falls through
        case 4: value -= (uint32_t)step; break;
        case 5: value ^= value << 9; break;
        case 6: continue;
        default: value |= 1;
        }
        if (step % 500 == 0) printf("%08x\n", value);
    }
}
