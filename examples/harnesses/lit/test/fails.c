// RUN: %cc %s -o %t
// RUN: %run %t | FileCheck %s
// CHECK: sum: 5
#include <stdio.h>

int main(void) { printf("sum: %d\n", 2 + 2); }
