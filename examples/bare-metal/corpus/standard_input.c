// @stdin: "x"
#include <stdio.h>

int main(void) { return getchar() != 'x'; }
