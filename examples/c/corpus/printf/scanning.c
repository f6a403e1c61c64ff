// sscanf takes every destination as a variadic pointer.
#include <stdio.h>

int main(void) {
    int number = 0, used = 0;
    unsigned mask = 0;
    double ratio = 0;
    char word[8] = "";
    int fields = sscanf(" -017 ff 2.5e2 abc,def", "%i %x %lf %7[^,]%n", &number, &mask, &ratio, word, &used);
    printf("%d: %d %u %g %s after %d\n", fields, number, mask, ratio, word, used);
    printf("%d %d\n", sscanf("x", "%d", &number), sscanf("", "%d", &number));
}
