// Flags, widths and length modifiers, in three different C libraries.
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

int main(void) {
    printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%.0d]\n", 42, 42, -42, 42, 42, 7, 0);
    printf("[%#x] [%#o] [%X] [%*d] [%*d]\n", 255u, 8u, 0xbeefu, 6, 1, -6, 1);
    printf("%hhd %hu %lld %zu %td %jd\n", (signed char)-3, (unsigned short)65535, -(1LL << 62), sizeof(int),
           (ptrdiff_t)-9, INTMAX_MIN);
}
