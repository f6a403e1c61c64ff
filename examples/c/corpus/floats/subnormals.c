// Gradual underflow, which a flush-to-zero mode would cut short.
#include <float.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    int singles = 0, doubles = 0, exponent;
    for (float v = FLT_MIN; v > 0; v /= 2) singles++;
    for (double v = DBL_MIN; v > 0; v /= 2) doubles++;
    volatile double tiny = DBL_MIN / 1024;
    double fraction = frexp(tiny * 3, &exponent);
    printf("%d %d %g %d %d\n", singles, doubles, fraction, exponent, fpclassify(tiny) == FP_SUBNORMAL);
}
