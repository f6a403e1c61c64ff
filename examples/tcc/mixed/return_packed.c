int printf(const char *, ...);
struct c { float a; double b; } __attribute__((packed));
struct c d(void);
#if !CALLER
struct c d(void) {
  struct c r = {0};
  return r;
}
#endif
#if !CALLEE
int main(void) {
  printf("%d\n", 0);
  printf("return.packed %g\n", d().a);
}
#endif
