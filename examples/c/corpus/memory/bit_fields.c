// Windows starts a new unit when a bit-field's type changes; the other targets do not.
#include <stdio.h>

struct flags { unsigned char low : 3; signed int delta : 7; unsigned long long wide : 40; _Bool on : 1; };

int main(void) {
    struct flags f = {5, -60, 0xfffffffffeULL, 1};
    for (int i = 0; i < 4; i++) {
        f.low++, f.wide++, f.delta += 30, f.on = !f.on;
        printf("%d %d %llx %d\n", f.low, f.delta, (unsigned long long)f.wide, f.on);
    }
    printf("%zu bytes\n", sizeof f);
}
