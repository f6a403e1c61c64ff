int printf(const char *, ...);
int main(void) {
  int n = 1;
  long v[n];
  printf("vla.pointer %d\n", (int)((char *)&v - (char *)v));
}
