// Output that is not valid text in any encoding, with no newline at its end.
#include <stdio.h>

int main(void) {
    for (int byte = 0; byte < 256; byte++) putchar(byte);
}
