#include <stdio.h>

int add(int a, int b);
double scale(double value, int factor);

int main(void) {
    printf("%d\n%.2f\n", add(40, 2), scale(1.25, 3));
    return 0;
}
