// Reads one byte past a heap block. Without a sanitizer, nothing notices.
#include <stdlib.h>

int main(void) {
    volatile size_t size = 8;
    volatile char *block = calloc(size, 1);
    (void)block[size];
    free((void *)block);
    return 0;
}
