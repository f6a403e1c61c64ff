// 128-bit division is a library call, with its own calling convention on Windows.
// @requires: int128
#include <stdio.h>

static void print(unsigned __int128 value) {
    if (value >= 10) print(value / 10);
    putchar('0' + (int)(value % 10));
}

int main(void) {
    unsigned __int128 factorial = 1;
    for (volatile int n = 1; n <= 34; n++) factorial *= n;
    print(factorial);
    putchar('\n');
    print(factorial % (((unsigned __int128)1 << 89) - 1));
    printf("\n%.17g\n", (double)factorial);
}
