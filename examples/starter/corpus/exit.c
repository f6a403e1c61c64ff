// Comment lines at the top of a case can hold directives.
// @args: ["one", "two words"]
// @exit: 3
#include <stdio.h>

int main(int count, char **args) {
    for (int i = 1; i < count; i++) puts(args[i]);
    return count;
}
