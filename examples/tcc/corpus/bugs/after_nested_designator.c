int printf(const char *, ...);
int main(void) {
  int v[3][4] = {[1][1] = 0, 1};
  printf("initializer.nested %d\n", v[1][2]);
}
