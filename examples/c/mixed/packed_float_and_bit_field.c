int printf(const char *, ...);
struct c { float a; int b : 1; } __attribute__((packed));
#if !CALLER
void d(struct c e) {
  printf("argument.packed_bit_fields %d\n", e.b);
}
int main(void) {
  struct c f = {0, 1};
  d(f);
}
#endif
