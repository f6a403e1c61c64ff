// Where strtol overflows depends on the width of long.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *texts[] = {"  42rest", "-0x1F", "0755", "4294967296", "99999999999999999999", "1e3", "none"};
    for (int i = 0; i < 7; i++) {
        char *end;
        errno = 0;
        long value = strtol(texts[i], &end, 0);
        int overflowed = errno == ERANGE;
        printf("%ld [%s] %d %g\n", value, end, overflowed, strtod(texts[i], NULL));
    }
}
