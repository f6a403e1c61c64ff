int printf(const char *, ...);
struct c { short a : 1; char b : 8; } __attribute__((packed));
extern struct c d;
#if !CALLER
struct c d = {0, 1};
#endif
#if !CALLEE
int main(void) {
  printf("layout.packed_bit_fields %d\n", d.b);
}
#endif
