// @stdin: "three short words\r\nand\ta last line with no end"
// Windows drops the carriage return, as stdin is in text mode.
#include <assert.h>
#include <ctype.h>
#include <stdio.h>

int main(void) {
    int bytes = 0, words = 0;
    for (int c, previous = ' '; (c = getchar()) != EOF; previous = c, bytes++)
        words += isspace(previous) && !isspace(c);
    assert(words == 10);
    printf("%d bytes, %d words\n", bytes, words);
}
