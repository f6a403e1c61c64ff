// @args: ["plain", "two words", "", "say \"hi\"", "back\\slash\\", "$HOME & %PATH%"]
// Windows hands a program one string, which its C library splits again.
#include <assert.h>
#include <stdio.h>

int main(int count, char **arguments) {
    assert(count == 7);
    for (int i = 1; i < count; i++) printf("[%s]\n", arguments[i]);
}
