// @exit: 255
// _Exit runs no handlers.
#include <stdio.h>
#include <stdlib.h>

static void handler(void) { puts("not reached"); }

int main(void) {
    atexit(handler);
    puts("flushed");
    fflush(stdout);
    _Exit(255);
}
