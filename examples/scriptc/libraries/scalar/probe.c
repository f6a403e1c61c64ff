#include <stdint.h>
#include <stdio.h>

void scalar_init(void);
double scalar_add(double a, double b);
uint8_t scalar_is_even(double value);

int main(void) {
    scalar_init();
    printf("%.2f\n%d %d\n", scalar_add(40, 2.5), scalar_is_even(4), scalar_is_even(7));
    return 0;
}
