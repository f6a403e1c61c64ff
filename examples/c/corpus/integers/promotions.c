// Narrow arguments and results are extended by the caller on some ABIs and by the callee on others.
#include <stdint.h>
#include <stdio.h>

__attribute__((noinline)) int8_t narrow(int value) { return (int8_t)value; }
__attribute__((noinline)) int widen(int8_t a, uint8_t b, int16_t c, uint16_t d, _Bool e) {
    return a + b + c + d + e;
}

int main(void) {
    for (int v = -70000; v < 70000; v += 17389)
        printf("%d %d %d\n", narrow(v), widen(v, v, v, v, v & 256), ~(uint8_t)v >> 4);
}
