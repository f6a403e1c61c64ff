// RUN: %cc %s -o %t
// RUN: echo 20 | %run %t 22 | FileCheck %s
// CHECK: sum: 42
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int number;
    if (argc != 2 || scanf("%d", &number) != 1) return 1;
    printf("sum: %d\n", number + atoi(argv[1]));
}
