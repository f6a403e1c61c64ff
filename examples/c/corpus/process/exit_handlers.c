// @exit: 3
// exit runs handlers in reverse order, and then flushes stdout.
#include <stdio.h>
#include <stdlib.h>

static void early(void) { printf("registered first, with no newline"); }
static void late(void) { puts("registered last"); }

int main(void) {
    atexit(early);
    atexit(late);
    exit(3);
}
