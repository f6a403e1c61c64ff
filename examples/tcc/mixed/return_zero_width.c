int printf(const char *, ...);
struct b { double a; int : 0; double c; };
struct b d(void);
#if !CALLER
struct b d(void) {
  struct b r = {1};
  return r;
}
#endif
#if !CALLEE
int main(void) {
  printf("return.zero_width %g\n", d().a);
}
#endif
