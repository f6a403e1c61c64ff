// Each object format has its own section for code that runs before main.
#include <stdio.h>

static int order;

__attribute__((constructor(101))) static void first(void) { order = order * 10 + 1; }
__attribute__((constructor(102))) static void second(void) { order = order * 10 + 2; }

int main(void) { printf("%d\n", order); }
