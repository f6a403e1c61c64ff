// On Windows a newline in a text file takes two bytes.
#include <assert.h>
#include <stdio.h>

int main(void) {
    FILE *file = fopen("lines.txt", "w");
    assert(file);
    fputs("one\ntwo\n", file);
    fclose(file);
    file = fopen("lines.txt", "rb");
    assert(file);
    for (int byte; (byte = getc(file)) != EOF;) printf("%02x ", byte);
    putchar('\n');
    fclose(file);
}
