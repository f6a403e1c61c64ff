/* A fuzz target, with a main that runs one saved input. */
#include <stdio.h>
#include <stdlib.h>

#include "varint.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    uint32_t value;
    size_t used = decode(data, size, &value);
    if (used > size || used > 5) abort();
    return 0;
}

int main(int argc, char **argv) {
    static unsigned char data[4096];
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!input) return 2;
    size_t size = fread(data, 1, sizeof data, input);
    fclose(input);
    return LLVMFuzzerTestOneInput(data, size);
}
