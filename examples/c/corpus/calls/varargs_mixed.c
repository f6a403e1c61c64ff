// More variadic integers and doubles than any ABI has registers for.
#include <stdarg.h>
#include <stdio.h>

static void show(const char *kinds, ...) {
    va_list list;
    va_start(list, kinds);
    for (; *kinds; kinds++) {
        if (*kinds == 'i') printf("%d ", va_arg(list, int));
        if (*kinds == 'l') printf("%lld ", va_arg(list, long long));
        if (*kinds == 'd') printf("%g ", va_arg(list, double));
        if (*kinds == 'L') printf("%g ", (double)va_arg(list, long double));
    }
    va_end(list);
    putchar('\n');
}

int main(void) {
    show("idlLid", 'a', 1.5f, 1LL << 40, 2.25L, (short)-2, -0.125);
    show("didididididididididi", .5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5, 9, 9.5, 10);
}
