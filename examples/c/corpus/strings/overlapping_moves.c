// Short moves are inlined, and must still cope with overlap in both directions.
#include <stdio.h>
#include <string.h>

int main(void) {
    char text[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    for (int shift = 1; shift < 16; shift += 3) {
        memmove(text + shift, text, 17);
        memmove(text + 2, text + shift + 4, 16);
        puts(text);
    }
}
