// Reads a file that the suite's `uses` puts in the working directory.
#include <assert.h>
#include <stdio.h>

int main(void) {
    FILE *file = fopen("corpus/files/parts.csv", "r");
    assert(file);
    char name[16];
    int count, rows = 0;
    double grams;
    for (; fscanf(file, " %15[^,],%d,%lf", name, &count, &grams) == 3; rows++)
        printf("%-8s %8.2f\n", name, count * grams);
    fclose(file);
    assert(rows == 4);
}
