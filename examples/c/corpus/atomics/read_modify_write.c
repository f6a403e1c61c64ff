// Locked instructions on x86_64, exclusive loads and stores on aarch64.
#include <stdatomic.h>
#include <stdio.h>

int main(void) {
    atomic_uchar small = 250;
    atomic_llong wide = 1LL << 40;
    atomic_flag flag = ATOMIC_FLAG_INIT;
    printf("%d\n", atomic_fetch_add(&small, 10));
    printf("%d\n", atomic_fetch_xor_explicit(&small, 0xf0, memory_order_acq_rel));
    long long expected = 1;
    for (int attempt = 0; attempt < 2; attempt++) {
        int swapped = atomic_compare_exchange_strong(&wide, &expected, -5);
        printf("%d %lld %lld\n", swapped, expected, atomic_load(&wide));
        printf("%d\n", atomic_flag_test_and_set(&flag));
    }
}
