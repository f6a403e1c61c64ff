let made = 0;
class Shape {
  constructor() {
    made++;
  }
  area(): number {
    return 0;
  }
  describe(): string {
    return `area ${this.area()}`;
  }
}
class Square extends Shape {
  side: number;
  constructor(side: number) {
    super();
    this.side = side;
  }
  override area(): number {
    return this.side * this.side;
  }
  override describe(): string {
    return `square of ${super.describe()}`;
  }
}
const shapes: Shape[] = [new Shape(), new Square(1.5)];
for (const shape of shapes) console.log(shape.describe(), shape instanceof Square);
console.log(made);
