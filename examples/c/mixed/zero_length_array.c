int printf(const char *, ...);
struct d { double a; short b; int c[0]; };
void e(struct d f);
#if !CALLER
void e(struct d f) {
  printf("argument.zero_length %g\n", f.a);
}
#endif
#if !CALLEE
int main(void) {
  struct d g = {1};
  e(g);
}
#endif
