int printf(const char *, ...);
#if !CALLEE
int main(void) {
  long n = 8680546860634580148;
  printf("wide.from_floating %lld\n", (long long)(long double)n);
}
#endif
