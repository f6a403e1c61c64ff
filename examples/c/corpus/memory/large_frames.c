// A frame of many pages needs stack probes on Windows, whether its size is fixed or not.
#include <stdio.h>

#include "../include/mix.h"

static uint32_t fill(unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(i * i >> 3);
    return checksum(bytes, size);
}

int main(void) {
    unsigned char fixed[100000];
    printf("%08x\n", fill(fixed, sizeof fixed));
    for (volatile size_t size = 1; size < 200000; size *= 11) {
        unsigned char variable[size];
        printf("%08x\n", fill(variable, sizeof variable));
    }
}
