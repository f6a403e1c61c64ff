int printf(const char *, ...);
union b { double a[2]; };
void c(union b d);
#if !CALLER
void c(union b d) {
  printf("argument.union %g\n", d.a[0]);
}
#endif
#if !CALLEE
int main(void) {
  union b e = {1};
  c(e);
}
#endif
