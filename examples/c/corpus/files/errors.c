// errno is a thread-local behind a different function in each C library, and its messages differ too.
#include <errno.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    FILE *file = fopen("no/such/file", "r");
    int reason = errno;
    printf("%d %d %s\n", !file, reason == ENOENT, strerror(reason));
    printf("%d %s\n", EDEADLK, strerror(EDOM));
}
