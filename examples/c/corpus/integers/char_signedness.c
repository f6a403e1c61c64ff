// Plain char is unsigned on aarch64 Linux and signed on the other targets.
#include <limits.h>
#include <stdio.h>

int main(void) {
    const char bytes[] = "\x01\x7f\x80\xff";
    int sum = 0;
    for (int i = 0; i < 4; i++) {
        printf("%d %s\n", bytes[i], bytes[i] < 'a' ? "below" : "above");
        sum += bytes[i] >> 1;
    }
    printf("range %d..%d sum %d\n", CHAR_MIN, CHAR_MAX, sum);
}
