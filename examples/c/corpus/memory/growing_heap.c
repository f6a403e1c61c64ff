// realloc keeps the content of a struct with a flexible array member.
#include <stdio.h>
#include <stdlib.h>

#include "../include/mix.h"

struct vector { size_t count; uint32_t items[]; };

int main(void) {
    struct vector *v = calloc(1, sizeof *v);
    if (!v) return 1;
    uint64_t state = 5;
    for (size_t room = 1; room <= 1 << 18; room *= 8) {
        struct vector *larger = realloc(v, sizeof *v + room * sizeof *v->items);
        if (!larger) abort();
        v = larger;
        while (v->count < room) v->items[v->count++] = next_random(&state);
        printf("%zu %08x\n", v->count, checksum(v->items, v->count * sizeof *v->items));
    }
    free(v);
}
