int printf(const char *, ...);
struct b { int a; int : 0; double c; };
void d(struct b e);
#if !CALLER
void d(struct b e) {
  printf("argument.zero_width %g\n", e.c);
}
#endif
#if !CALLEE
int main(void) {
  struct b f = {0, 1};
  d(f);
}
#endif
