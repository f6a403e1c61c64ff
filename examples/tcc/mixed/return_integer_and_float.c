int printf(const char *, ...);
struct c { long a; float b; };
struct c d(void);
#if !CALLER
struct c d(void) {
  struct c r = {0, 1};
  return r;
}
#endif
#if !CALLEE
int main(void) {
  printf("return.mixed %g\n", d().b);
}
#endif
