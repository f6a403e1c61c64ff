// Writes, seeks, overwrites and reads back in the working directory.
#include <assert.h>
#include <stdio.h>

int main(void) {
    FILE *file = fopen("records.bin", "w+b");
    assert(file);
    for (int i = 0; i < 100; i++) fwrite(&(int){i * i}, sizeof(int), 1, file);
    fseek(file, 10 * (long)sizeof(int), SEEK_SET);
    fwrite(&(int){-1}, sizeof(int), 1, file);
    rewind(file);
    int value, sum = 0;
    while (fread(&value, sizeof value, 1, file) == 1) sum += value;
    printf("%d in %ld bytes\n", sum, ftell(file));
    fclose(file);
    return remove("records.bin");
}
