int printf(const char *, ...);
struct a { int b : 1; float e; } __attribute__((packed));
#if !CALLEE
int main(void) {
  struct a r = {0};
  printf("return.packed_bit_fields %g\n", r.e);
}
#endif
