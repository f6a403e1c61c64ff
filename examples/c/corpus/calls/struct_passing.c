// Each ABI sorts small structs into registers by its own rules.
#include <stdio.h>

typedef struct { char a, b, c; } Odd;
typedef struct { float x, y, z; } Floats;
typedef struct { int count; double weight; } Mixed;
typedef struct { long long cells[5]; } Large;

__attribute__((noinline)) Floats scale(Floats v, Odd by) { return (Floats){v.x * by.a, v.y * by.b, v.z * by.c}; }
__attribute__((noinline)) Mixed weigh(Floats v, Mixed m) { return (Mixed){m.count + 3, m.weight + v.x + v.z}; }
__attribute__((noinline)) Large bump(Large copy, Mixed m) {
    copy.cells[4] += m.count;
    return copy;
}

int main(void) {
    Floats v = scale((Floats){0.5f, 1.5f, 2.5f}, (Odd){2, 3, 4});
    Mixed m = weigh(v, (Mixed){1, 0.25});
    Large before = {{1, 2, 3, 4, 5}}, after = bump(before, m);
    printf("%g %g %g %d %g %lld %lld\n", v.x, v.y, v.z, m.count, m.weight, before.cells[4], after.cells[4]);
}
