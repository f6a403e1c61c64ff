// Neither processor has 64-bit division or floating point, so these call the compiler's support library.
#include <stdio.h>

int main(void) {
    volatile unsigned long long large = 0xfedcba9876543210;
    volatile double third = 1.0 / 3;
    printf("%llu %llu %llx\n", large / 1000003, large % 1000003, large >> 37);
    printf("%.6f %lld\n", third * 10, (long long)(third * 3e15));
    return 0;
}
