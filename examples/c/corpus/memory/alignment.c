// Over-aligned locals make a function realign its stack.
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct padded { char tag; long double value; short tail; };
static alignas(256) char global[3];

static int misalignment(void *address, unsigned boundary) {
    volatile uintptr_t hidden = (uintptr_t)address;
    return (int)(hidden % boundary);
}

int main(void) {
    alignas(64) char local[5] = {0};
    printf("%d %d\n", misalignment(global, 256), misalignment(local, 64));
    printf("%zu %zu %zu\n", alignof(max_align_t), offsetof(struct padded, tail), sizeof(struct padded));
}
