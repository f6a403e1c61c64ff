// Semihosting opens the files of the working directory.
#include <stdio.h>

int main(void) {
    FILE *file = fopen("corpus/readings.txt", "r");
    if (!file) return 1;
    int reading, sum = 0;
    while (fscanf(file, "%d", &reading) == 1) sum += reading;
    printf("%d\n", sum);
    return 0;
}
