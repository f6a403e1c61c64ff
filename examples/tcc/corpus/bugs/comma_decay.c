int printf(const char *, ...);
int main(void) {
  char v[1] = {0};
  printf("generic.decay %d\n", sizeof(0, v) == 1);
}
