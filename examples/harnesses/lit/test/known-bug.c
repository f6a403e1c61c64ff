// XFAIL: *
// RUN: %cc %s -o %t
// RUN: %run %t
int main(void) { return 1; }
