// longjmp restores registers, and on Windows unwinds the stack as well.
// @requires: setjmp
#include <setjmp.h>
#include <stdio.h>

static jmp_buf escape;

static void descend(int depth, int code) {
    if (depth == 0) longjmp(escape, code);
    if (depth > 0) descend(depth - 1, code);
    puts("not reached");
}

int main(void) {
    volatile int jumps = 0;
    switch (setjmp(escape)) {
    case 0: puts("start"); break;
    case 1: puts("one, or zero turned into one"); break;
    default: puts("more");
    }
    if (jumps < 3) descend(20, jumps++);
    printf("%d jumps\n", jumps);
}
