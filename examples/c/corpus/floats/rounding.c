// Halfway cases, which each rounding function settles in its own way.
#include <math.h>
#include <stdio.h>

int main(void) {
    volatile double values[] = {-2.5, -1.5, 0.49999999999999994, 0.5, 1.5, 2.5, 4503599627370497.0};
    for (int i = 0; i < 7; i++) {
        double v = values[i];
        printf("%.1f %.1f %.1f %.1f %.1f %lld\n", floor(v), ceil(v), trunc(v), round(v), rint(v), llround(v));
    }
}
