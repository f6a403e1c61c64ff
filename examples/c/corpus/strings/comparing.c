// Bytes compare as unsigned whatever the sign of char, and only the result's sign is defined.
#include <stdio.h>
#include <string.h>

static int sign(int value) { return (value > 0) - (value < 0); }

int main(void) {
    const char words[][8] = {"", "a", "ab", "ab\0z", "a\x80", "\xff"};
    for (int i = 0; i < 6; i++) {
        for (int j = 0; j < 6; j++)
            printf("%2d/%2d/%2d ", sign(strcmp(words[i], words[j])), sign(strncmp(words[i], words[j], 1)),
                   sign(memcmp(words[i], words[j], 8)));
        putchar('\n');
    }
}
