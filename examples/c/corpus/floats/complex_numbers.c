// Complex values travel in registers or in memory, by target, and multiply through a library call.
#include <complex.h>
#include <stdio.h>

__attribute__((noinline)) double complex step(double complex z, float complex c) { return z * z + c; }

int main(void) {
    double complex z = 0;
    for (int i = 0; i < 4; i++) {
        z = step(z, 0.25f + 0.5f * I);
        printf("%.17g %.17g\n", creal(z), cimag(conj(z)));
    }
}
