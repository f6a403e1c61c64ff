// An optimizer folds snprintf calls, and must keep their results and terminators.
#include <stdio.h>
#include <string.h>

int main(void) {
    for (size_t room = 1; room <= 9; room += 2) {
        char buffer[10];
        memset(buffer, '#', sizeof buffer);
        int wanted = snprintf(buffer, room, "%s-%d", "lane", 42);
        printf("%d [%s] %c\n", wanted, buffer, buffer[room]);
    }
    printf("%d\n", snprintf(NULL, 0, "%08.3f", 3.14159));
}
