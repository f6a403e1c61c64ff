// @exit: 42
#include <stdio.h>

int main(void) {
    puts("main's result is the exit code");
    return 42;
}
