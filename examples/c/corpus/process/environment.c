// @env: GREETING=good day=yes
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *greeting = getenv("GREETING");
    assert(greeting);
    printf("%s, %d\n", greeting, !getenv("NEVER_SET"));
}
