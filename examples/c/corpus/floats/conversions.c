// x86_64 has no instruction between unsigned 64-bit integers and floats; aarch64 has.
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    volatile uint64_t values[] = {0, 16777217, 9007199254740993, UINT64_C(1) << 63, UINT64_C(0xfffff00000000401)};
    for (int i = 0; i < 5; i++) {
        float single = (float)values[i];
        double twice = (double)values[i];
        printf("%" PRIu64 " %" PRIu64 "\n", (uint64_t)single, (uint64_t)twice);
    }
}
