int printf(const char *, ...);
int main(void) {
  static short v[2] = {0, 1, [1] = 0};
  printf("initializer.override %d\n", v[1]);
}
