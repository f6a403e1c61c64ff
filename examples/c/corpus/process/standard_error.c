// @stderr: warning 2 of 2
#include <stdio.h>

int main(void) {
    for (int i = 1; i <= 2; i++) {
        printf("result %d\n", i);
        fprintf(stderr, "warning %d of 2\n", i);
    }
}
