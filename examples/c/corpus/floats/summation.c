// Compensated summation works only while the optimizer keeps the order of additions.
#include <stdio.h>

int main(void) {
    float naive = 0, sum = 0, lost = 0;
    for (int n = 1; n <= 100000; n++) {
        float term = 1.0f / (float)n;
        naive += term;
        float corrected = term - lost;
        float next = sum + corrected;
        lost = (next - sum) - corrected;
        sum = next;
    }
    printf("%.9g %.9g\n", naive, sum);
}
