// An optimizer folds or replaces these calls when it knows their arguments.
#include <stdio.h>
#include <string.h>

int main(void) {
    const char *text = "aarch64-linux-gnu.2.36";
    printf("%zu %zu %zu\n", strlen(text), strspn(text, "acr"), strcspn(text, "-."));
    printf("%s %s %s\n", strchr(text, '-'), strrchr(text, '.'), strstr(text, "nu"));
    printf("%s %d %td\n", strpbrk(text, "0123456789"), !memchr(text, 'x', 8), strchr(text, 0) - text);
}
