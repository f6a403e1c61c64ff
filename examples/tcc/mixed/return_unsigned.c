int printf(const char *, ...);
unsigned a(long long p);
#if !CALLER
unsigned a(long long p) {
  return p;
}
#endif
#if !CALLEE
int main(void) {
  printf("extension.return %lld\n", (long long)a(4294967296));
}
#endif
