export class Heap<T> {
  private items: T[] = [];
  private before: (a: T, b: T) => boolean;
  constructor(before: (a: T, b: T) => boolean) {
    this.before = before;
  }
  get size(): number {
    return this.items.length;
  }
  push(item: T): void {
    let at = this.items.length;
    this.items.push(item);
    while (at > 0 && this.before(item, this.items[(at - 1) >> 1])) {
      this.items[at] = this.items[(at - 1) >> 1];
      at = (at - 1) >> 1;
    }
    this.items[at] = item;
  }
  pop(): T {
    const top = this.items[0];
    const last = this.items[this.items.length - 1];
    this.items.pop();
    let at = 0;
    for (let child = 1; child < this.size; child = 2 * at + 1) {
      if (child + 1 < this.size && this.before(this.items[child + 1], this.items[child])) child++;
      if (!this.before(this.items[child], last)) break;
      this.items[at] = this.items[child];
      at = child;
    }
    if (this.size > 0) this.items[at] = last;
    return top;
  }
}
