const bytes = new Uint8Array(6);
[255, 256, -1, 3.99, 1000, NaN].forEach((value, i) => {
  bytes[i] = value;
});
const view = bytes.subarray(2, 4);
view[1] = 77;
for (let i = 0; i < bytes.length; i++) console.log(bytes[i]);
