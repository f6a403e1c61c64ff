// Infinities, NaN and signed zero must survive optimization.
#include <math.h>
#include <stdio.h>

int main(void) {
    volatile double values[] = {0.0, -0.0, 1.5, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 6; i++) {
        double v = values[i];
        printf("self %d less %d finite %d", v == v, v < 1, !!isfinite(v));
        printf(" difference-is-nan %d", !!isnan(v - v));
        if (!isnan(v)) printf(" sign %d plus-zero %d", !!signbit(v), !!signbit(v + 0.0));
        putchar('\n');
    }
}
