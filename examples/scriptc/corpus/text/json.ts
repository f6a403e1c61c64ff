interface Cell {
  name: string;
  times: number[];
  passed: boolean;
}
const cell = JSON.parse('{"name":"tab\\t\\"é\\"","times":[1.5,2e3,-0.001],"passed":true}') as Cell;
cell.times.push(NaN);
console.log(cell.name, cell.times.length);
console.log(JSON.stringify(cell));
console.log(JSON.stringify(cell, null, 2));
