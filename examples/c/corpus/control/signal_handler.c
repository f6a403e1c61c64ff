// A handler that raise() runs before it returns.
// @requires: signals
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t seen;

static void note(int number) { seen = number; }

int main(void) {
    signal(SIGTERM, note);
    int result = raise(SIGTERM);
    printf("%d %d\n", result, seen == SIGTERM);
}
