// Prints no line end, so that one file is right for every target.
#include <stdio.h>

unsigned sum_text(const char *text);

int main(void) {
    printf("%08x", sum_text("123456789"));
    return 0;
}
