// long double is x87's 80 bits on x86_64, a software quad on aarch64 Linux, and a double on Apple silicon.
#include <float.h>
#include <stdio.h>

int main(void) {
    int bits = 0;
    for (volatile long double step = 1; 1 + step != 1; step /= 2) bits++;
    long double harmonic = 0;
    for (int n = 1; n <= 1000; n++) harmonic += 1.0L / n;
    double high = (double)harmonic;
    printf("size %zu mantissa %d measured %d\n", sizeof(long double), LDBL_MANT_DIG, bits);
    printf("%.17g + %.17g\n", high, (double)(harmonic - high));
}
