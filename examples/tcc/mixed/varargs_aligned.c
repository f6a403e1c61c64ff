#include <stdarg.h>
int printf(const char *, ...);
struct a { double b; } __attribute__((aligned(16)));
void c(int d, ...);
#if !CALLER
void c(int d, ...) {
  va_list list;
  va_start(list, d);
  long e = va_arg(list, long long);
  long f = va_arg(list, long long);
  int g = va_arg(list, int);
  double i = va_arg(list, double);
  double j = va_arg(list, double);
  double k = va_arg(list, double);
  double l = va_arg(list, double);
  double m = va_arg(list, double);
  double n = va_arg(list, double);
  double o = va_arg(list, double);
  printf("varargs.aligned %g\n", va_arg(list, struct a).b);
}
#endif
#if !CALLEE
int main(void) {
  struct a p = {0};
  c(0, 1LL, 1LL, 0, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5, 11.5, p);
}
#endif
