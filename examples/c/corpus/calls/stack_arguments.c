// Arguments past the registers go on the stack, packed on Apple silicon and in slots elsewhere.
#include <stdio.h>

static void take(int a, int b, int c, int d, int e, int f, int g, int h, signed char i, short j, float k,
                 signed char l, long long m) {
    printf("%d %d %d %g %d %lld\n", a + b + c + d + e + f + g + h, i, j, k, l, m);
}

int main(void) {
    __typeof__(take) *volatile call = take;
    call(1, 2, 3, 4, 5, 6, 7, 8, -9, -1000, 0.5f, 12, -(1LL << 50));
}
