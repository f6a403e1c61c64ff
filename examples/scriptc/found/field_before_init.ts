class c { a = 7; constructor() {
  this.f();
} f() {} }
class B18 extends c { b = 0; f() {
  console.log("class.fields", this.a, this.b);
} }
try { new B18(); }
catch {}
