// Recursion that an optimizer turns into loops, within Windows' small stack.
#include <stdio.h>

static unsigned gcd(unsigned a, unsigned b) { return b ? gcd(b, a % b) : a; }
static unsigned triangle(unsigned n) { return n ? n + triangle(n - 1) : 0; }
static unsigned ackermann(unsigned m, unsigned n) {
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

int main(void) { printf("%u %u %u\n", gcd(1134903170, 701408733), triangle(3000), ackermann(3, 5)); }
