// The digits of a float are the C library's work, and so differ between targets.
#include <stdio.h>

int main(void) {
    const double values[] = {0.1, 2.5, 1e-5, 123456789.125, 1e21, 5e-324};
    for (int i = 0; i < 6; i++) {
        double v = values[i];
        printf("%.0f %e %g %#.3g %.17g %a\n", v, v, v, v, v, v);
    }
}
