// Checked arithmetic reads the processor's flags.
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    volatile int64_t edges[] = {0, -1, 3037000500, INT32_MAX, INT64_MAX, INT64_MIN};
    for (int i = 0; i < 6; i++)
        for (int j = i; j < 6; j++) {
            int32_t sum;
            int64_t product;
            int sum_wraps = __builtin_add_overflow(edges[i], edges[j], &sum);
            int product_wraps = __builtin_mul_overflow(edges[i], edges[j], &product);
            printf("%d %" PRId32 " %d %" PRId64 "\n", sum_wraps, sum, product_wraps, product);
        }
}
