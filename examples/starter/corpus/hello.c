#include <stdio.h>

int main(void) {
    unsigned hash = 0;
    for (const char *letter = "hello"; *letter; letter++) hash = hash * 31 + (unsigned char)*letter;
    printf("hello hashes to %u\n", hash);
    return 0;
}
